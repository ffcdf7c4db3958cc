"""What the fixture maker needs of a model, whichever kind it is."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from workloads.harness.tensors import Array, Tensors
from workloads.reference import images
from workloads.reference.arithmetic import Arithmetic
from workloads.reference.tasks import FixtureKind, fixture_kind


class RefusalError(Exception):
    """The user's model is at fault. The message says how, and what to do."""


@dataclass(frozen=True)
class Request:
    task: str
    # Of a built-in model: its folder under models/, its module in reference/models/, its settings.
    family: str | None
    definition: str | None
    config: dict[str, Any]
    # None for a built-in model; else `file` is its name in the user's folder.
    format: str | None
    file: str | None
    factory: str | None
    image_size: int | None
    sequence_length: int | None
    size: int | None
    axes: dict[str, int]
    # Of an ONNX file's inputs.
    shapes: dict[str, list[int]]
    batch: int
    seed: int
    # The data set's, if it has any.
    classes: int | None
    rows: list[int]
    # The case's, as EMULATED names it, or int8.
    arithmetic: str
    # Of each output's last axis, every so many values are checked.
    thinning: int
    # The rows to classify, where there are real images.
    photo_rows: int
    # The images that seeded weights take their statistics from.
    calibration_batch: int
    # 0 unless the fixture is for int8.
    int8_batches: int

    @property
    def kind(self) -> FixtureKind:
        return fixture_kind(self.task)


class Subject(Protocol):
    """Made from a request and its `source` folder. Writes the model itself into `shared`."""

    # What computes the reference, in words.
    about: str

    def inputs(self, which: str, batches: int) -> list[Tensors]: ...

    def forward(self, inputs: Tensors, arithmetic: Arithmetic) -> Tensors:
        """In float64 for EXACT, else in fp32."""

    def checked(self, inputs: Tensors, output: Array) -> Array | None:
        """Where an output means something, if not everywhere."""
        return None

    def faulty(self, inputs: Tensors) -> Tensors | None:
        """With a structural fault, if the model has one to show."""
        return None

    def flop(self, inputs: Tensors) -> float:
        """0 where they cannot all be counted."""
        return 0


def photos_for(
    like: Tensors, which: str, batches: int, request: Request, source: Path
) -> list[Tensors] | None:
    """--dataset's images as the input of the user's model. None for synthetic input."""
    if not (source / f"{which}.npy").exists():
        return None
    shapes = [list(values.shape) for values in like.values()]
    if shapes != [[request.batch, 3, request.image_size, request.image_size]]:
        raise RefusalError(
            f"--dataset gives one input of {[request.batch, 3, *[request.image_size] * 2]}, and "
            f"the model takes {', '.join(map(str, shapes))}. Correct --image-size, or leave "
            "--dataset out"
        )
    batch, name = request.batch, next(iter(like))
    whole = images.batch(which, batches * batch, request.image_size or 0, request.seed, source)
    return [{name: whole[at * batch : (at + 1) * batch]} for at in range(batches)]
