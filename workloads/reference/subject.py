"""What the fixture maker needs of a model, whichever kind it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, Protocol

from workloads.harness.tensors import Array, Tensors
from workloads.reference.arithmetic import Arithmetic
from workloads.reference.tasks import FixtureKind, fixture_kind


class RefusalError(Exception):
    """The user's model is at fault. The message says how, and what to do."""


@dataclass(frozen=True)
class Request:
    """The contents of request.json: which fixture to make."""

    task: str
    # For a built-in model: its folder under models/, its module in reference/models/, and its
    # settings.
    family: str | None
    definition: str | None
    config: dict[str, Any]
    # The format of the user's model, whose name in its folder is `file`. None if it is built in.
    format: str | None
    file: str | None
    factory: str | None
    image_size: int | None
    sequence_length: int | None
    size: int | None
    axes: dict[str, int]
    # The shapes of an ONNX file's inputs.
    shapes: dict[str, list[int]]
    batch: int
    seed: int
    # The number of classes in the data set, if it has any.
    classes: int | None
    # The rows of the batch for which a reference is computed.
    rows: list[int]
    # The case's precision: a key of arithmetic.EMULATED, or int8.
    arithmetic: str
    # Only every nth value along an output's last axis is checked.
    thinning: int
    # The number of rows to classify, if the inputs are real photos.
    photo_rows: int
    # The number of images on which the batch norms of seeded weights take their statistics.
    calibration_batch: int
    # The number of calibration batches, which is 0 unless the fixture is for int8.
    int8_batches: int
    # Any other values that the task sweeps over, by name.
    parameters: dict[str, int | str] = field(default_factory=dict)
    # The settings of the model's source.
    loading: dict[str, Any] = field(default_factory=dict)
    # What --inputs names, or None if it names no data.
    data: dict[str, Any] | None = None
    # The sides of a network's image or volume.
    sides: list[int] = field(default_factory=list)
    # The fields of the Optimizer to train with, if that is not the default one.
    optimizer: dict[str, Any] = field(default_factory=dict)

    @property
    def kind(self) -> FixtureKind:
        return fixture_kind(self.task)


class Subject(Protocol):
    """The model that a fixture is made of.

    Its constructor takes the request, the folder `source` with the user's files, and the folder
    `shared`, into which it writes the model for the workers.
    """

    # What computes the reference, in words.
    about: str
    # Warnings for the user about the model or its inputs.
    notes: Sequence[str] = ()
    # The precision that the model's file fixes, if it is not fp32: fp16, bf16 or int8.
    computes_in: str | None = None
    # By output, where the model puts it in what it returns, if that says more than its name.
    output_labels: Mapping[str, str] = MappingProxyType({})
    # Where the model's code branches on its input's values, if inputs a and b part there.
    branch: str | None = None

    def inputs(self, which: str, batches: int) -> list[Tensors]: ...

    def forward(self, inputs: Tensors, arithmetic: Arithmetic) -> Tensors:
        """Computes the outputs: in float64 for EXACT, and in fp32 for any emulated precision.

        Integers and booleans keep their own type.
        """

    def try_other_inputs(self) -> bool:
        """Switches to another way of drawing inputs. Returns False if there is none left.

        The maker calls it while the outputs are NaN, all zero, or the same for both inputs.
        """
        return False

    def checked(self, inputs: Tensors, output: Array) -> Array | None:
        """A mask of the output's values that are checked, or None if all are."""
        return None

    def faulty(self, inputs: Tensors) -> Tensors | None:
        """The outputs with a structural fault built in, or None if none can be simulated."""
        return None

    def flop(self, inputs: Tensors) -> float:
        """The FLOPs of one pass over these inputs, or 0 if they cannot all be counted."""
        return 0

    def counts(self, inputs: Tensors) -> dict[str, float]:
        """Counts with which the work grows, as means for one sample, by their names in words."""
        return {}

    def restart(self) -> None:
        """In training, forgets what earlier steps have left in the model, beside its weights."""
        return

    def constrain(self, weights: Tensors) -> None:
        """In training, applies the model's constraints to its weights, in place, after a step."""
        return


def photos_for(
    like: Tensors, which: str, batches: int, request: Request, source: Path
) -> list[Tensors] | None:
    """The user's real data in the form of `like`, or None for synthetic input."""
    # That module imports this one.
    from workloads.reference import real_inputs

    return real_inputs.batches(like, which, batches, request, source)
