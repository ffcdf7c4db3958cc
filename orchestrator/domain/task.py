"""A task: one kind of work that can be measured. docs/architecture.md says how to add one.

The defaults here are those of running a model's forward pass. A task overrides what differs.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from orchestrator.domain.catalog import Catalog, Framework, Model
from orchestrator.domain.metric import Metric
from orchestrator.domain.options import Options
from orchestrator.domain.registry import task_module, task_named
from orchestrator.domain.work import Case, Epoch

# The values that each of a case's fields takes in a sweep. The last field varies fastest. A name
# that is no field of Case goes into the case's `parameters`.
Axes = dict[str, Sequence[Any]]
MODEL_OPTIONS = ("model", "batch", "image_size", "sequence_length", "inputs", "weights", "dataset")


@dataclass(frozen=True)
class SharedAxes:
    """What the options and the host ask of every task, for one model on one device."""

    device_kind: str
    threads: int
    precisions: list[str]
    batches: list[int | str]
    # Either the image sizes or the sequence lengths, by the model's kind of input.
    input_sizes: Axes


@dataclass(frozen=True)
class Footprint:
    """Rough factors for guessing at time and memory. No measured figure uses them."""

    # The work of one pass, in forward passes of the model.
    forward_passes: float = 1
    loads_weights: bool = True
    # Compilers and converters hold the weights several times over.
    weight_copies: int = 5
    # The share of all layers' activations that is usually held at once.
    usual_activations: float = 0.3
    # The share of that without which no framework can manage.
    least_activations: float = 0.05


class Task:
    # Its folder's name, and its value of --task.
    name: ClassVar[str]
    # The first decides: ratios, verdicts, gates and charts are of it. Each gets an interval.
    metrics: ClassVar[tuple[Metric, ...]]
    # In a subclass of another task, set this to that task's name. The subclass then reuses its
    # options, fixtures, workers and check, and so runs in every framework that runs it.
    runs_as: ClassVar[str | None] = None
    # Among the options that only some tasks heed, those that this one does, besides its own.
    shared_options: ClassVar[tuple[str, ...]] = MODEL_OPTIONS
    # The field or parameter along which reports draw a sweep.
    sweep_axis: ClassVar[str] = "batch"
    footprint: ClassVar[Footprint] = Footprint()

    # Whether a pass runs the model on a batch. Such a task has a largest batch, and advice on
    # what to choose.
    runs_model: ClassVar[bool] = True
    # Whether a pass changes the model's weights.
    updates_weights: ClassVar[bool] = False
    # Whether it prepares a model's input, so that its speed is held against the model's own.
    feeds_model: ClassVar[bool] = False
    # Whether its workers get the photos as files, and not as decoded pixels.
    decodes_files: ClassVar[bool] = False
    # Whether the classes that a model gives to real photos are worth comparing.
    classifies_photos: ClassVar[bool] = False
    # Whether a pass answers a request, so that --latency-budget applies to it.
    serves_requests: ClassVar[bool] = False
    # Whether every framework runs it, so that one that the user has yet to bring is worth bringing.
    runs_everywhere: ClassVar[bool] = False
    # Whether every model, a built-in one too, reaches its workers as a checkpoint of transformers.
    loads_checkpoint: ClassVar[bool] = False
    # What a host without a GPU cannot measure of it, in the plural.
    needs_gpu_for: ClassVar[str | None] = None

    @property
    def metric(self) -> Metric:
        return self.metrics[0]

    @property
    def worker_task(self) -> str:
        """The task that frameworks' manifests, fixture makers and workers know this one by."""
        return self.runs_as or self.name

    @property
    def option_names(self) -> set[str]:
        modules = filter(None, (task_module(n, "options") for n in (self.name, self.worker_task)))
        return {
            *self.shared_options,
            *(n for module in modules for n in module.OPTIONS.model_fields),
        }

    # Planning.

    def check_options(self, options: Options, models: Sequence[Model]) -> None:
        """Raises UsageError for options that cannot go with this task."""

    def companions(self, requested: Sequence["Task"]) -> list["Task"]:
        """Other tasks that must run too, given those that the user asked for."""
        return []

    def models(self, options: Options, catalog: Catalog) -> Iterable[Model]:
        return map(catalog.model, options.model)

    def axes(self, options: Options, model: Model, shared: SharedAxes) -> Axes:
        return {
            **shared.input_sizes,
            "inputs": options.input_placements,
            "precision": shared.precisions,
            "batch": shared.batches,
        }

    def without_host_defaults(self, case: Case, options: Options) -> Case:
        """The case without the values that `axes` took from the host, for a node not yet known."""
        return case

    def epoch(self, options: Options, model: Model, case: Case) -> Epoch | None:
        """The data set for which a report projects the time of one epoch, if it does."""
        return None

    def unsupported(self, framework: Framework, model: Model, case: Case) -> str | None:
        """Why this case of the task cannot run, if that is known beforehand."""
        return None

    # Guesses at cost.

    def sized_model(self, model: Model, case: Case) -> Model:
        """The model with the cost that it has in this case, which may cut it to fewer layers."""
        return model

    def flop_per_sample(self, case: Case, forward_flop: float) -> float:
        return self.footprint.forward_passes * forward_flop

    def input_bytes(self, case: Case) -> int:
        return case.batch * (12 * (case.image_size or 0) ** 2 + 32 * (case.sequence_length or 0))

    def reference_row_count(self, affordable: int) -> int:
        """How many of a batch's rows get a reference. With 0, each output is checked whole."""
        return affordable

    # Measuring.

    def fixture_model(self, model: Model) -> Model:
        """What the fixture maker and the workers load for a case of this model."""
        return model

    def stage_inputs(self, options: Options, source: Path) -> None:
        """Writes what the task's own options bring into the fixture maker's folder `source`."""

    def inputs_digest(self, options: Options) -> str | None:
        """A hash of what `stage_inputs` writes, or None if it writes nothing."""
        return None

    def buffered_batches(self, case: Case) -> int:
        """How many batches a worker may have ready before it is asked for them."""
        return 0

    # Labels. A case's label also seeds the order of its rounds, so a change reorders them.

    def work_label(self, case: Case) -> list[str]:
        """The parts of the label of what is computed, whatever the batch, precision and device."""
        parts = [f"{case.model} {self.name}"]
        if case.image_size:
            parts.append(f"{case.image_size}x{case.image_size}")
        if case.sequence_length:
            parts.append(f"{case.sequence_length} tokens")
        if case.axes:
            parts.append(case.axes)
        if case.inputs == "host":
            parts.append("inputs from the host")
        return parts + [f"{name.replace('_', ' ')} {value}" for name, value in case.parameters]

    def means_label(self, case: Case) -> list[str]:
        """The parts of the label of how it is computed, apart from the device and the layout."""
        return [f"batch {case.batch}", case.precision] if case.batch else [case.precision]

    def position_label(self, case: Case) -> str:
        """The case's place along `sweep_axis`."""
        return str(case.value_of(self.sweep_axis))


def requested_tasks(options: Options) -> list[Task]:
    return [task_named(name) for name in options.tasks]


def tasks_to_run(options: Options) -> list[Task]:
    """The requested tasks, and then those that they bring along."""
    requested = requested_tasks(options)
    companions = (other for task in requested for other in task.companions(requested))
    return list(dict.fromkeys([*requested, *companions]))


def needs_photo_files(options: Options) -> bool:
    return any(task.decodes_files for task in requested_tasks(options))
