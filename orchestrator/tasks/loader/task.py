"""--task loader."""

from collections.abc import Iterable, Sequence

from orchestrator.analysis.metrics import PASS_METRICS
from orchestrator.domain.catalog import Catalog, Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.domain.registry import task_named
from orchestrator.domain.task import MODEL_OPTIONS, Axes, Footprint, SharedAxes, Task
from orchestrator.domain.work import Case
from orchestrator.tasks.loader.options import LoaderOptions


def _default_worker_counts(threads: int) -> list[int]:
    """1, 2, 4 and so on, up to the number of threads."""
    return sorted({threads, *(2**power for power in range(threads.bit_length()))})


class Loader(Task):
    name = "loader"
    metrics = PASS_METRICS
    # The budget is for the inference that a loader brings along.
    shared_options = (*MODEL_OPTIONS, "latency_budget")
    sweep_axis = "workers"
    footprint = Footprint(forward_passes=0, loads_weights=False, usual_activations=0)
    runs_model = False
    feeds_model = True
    decodes_files = True

    def check_options(self, options: Options, models: Sequence[Model]) -> None:
        if options.seeks_largest:
            raise UsageError("--task loader has no largest batch. Give --batch as a number.")
        if options.is_pinned:
            raise UsageError("--task loader cannot run in pinned instances. Keep one of the two.")
        if options.tasks == [self.name] and not any(model.takes_photos for model in models):
            raise UsageError(
                "--task loader decodes photos. Give a model for images, such as resnet50."
            )

    def companions(self, requested: Sequence[Task]) -> list[Task]:
        """A loader's speed means little without the speed of the model that it is to feed."""
        return [] if any(task.runs_model for task in requested) else [task_named("inference")]

    def models(self, options: Options, catalog: Catalog) -> Iterable[Model]:
        return [model for model in super().models(options, catalog) if model.takes_photos]

    def axes(self, options: Options, model: Model, shared: SharedAxes) -> Axes:
        return {
            **shared.input_sizes,
            "device": ["cpu"],
            # Batches come in bursts, so only many of them together have a time.
            "scenario": ["throughput"],
            "batch": shared.batches,
            "workers": LoaderOptions.of(options).workers or _default_worker_counts(shared.threads),
        }

    def without_host_defaults(self, case: Case, options: Options) -> Case:
        return case if LoaderOptions.of(options).workers else case.but(workers=None)

    def fixture_model(self, model: Model) -> Model:
        """A loader needs nothing of its model but the size of the images, which the case has."""
        return Model(name=self.name, about="", definition=self.name)

    def buffered_batches(self, case: Case) -> int:
        return 2 * (case.workers or 0) + 1

    def means_label(self, case: Case) -> list[str]:
        parts = [f"batch {case.batch}"] if case.batch else []
        if case.workers is not None:
            parts.append("1 worker" if case.workers == 1 else f"{case.workers} workers")
        return parts


TASK = Loader()
