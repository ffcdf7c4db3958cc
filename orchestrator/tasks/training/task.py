"""--task training."""

from orchestrator.analysis.metrics import PASS_METRICS
from orchestrator.domain.catalog import Framework, Model
from orchestrator.domain.options import Options
from orchestrator.domain.task import Footprint, Task
from orchestrator.domain.work import Case, Epoch
from orchestrator.tasks.training.options import TrainingOptions


class Training(Task):
    name = "training"
    metrics = PASS_METRICS
    updates_weights = True
    # The backward pass costs two forward passes, and needs every layer's activations.
    footprint = Footprint(
        forward_passes=3, weight_copies=6, usual_activations=1, least_activations=0.2
    )

    def epoch(self, options: Options, model: Model, case: Case) -> Epoch | None:
        if samples := TrainingOptions.of(options).epoch_samples:
            return Epoch(samples=samples)
        return model.epoch_at(case.image_size)

    def unsupported(self, framework: Framework, model: Model, case: Case) -> str | None:
        if model.format:
            return "only built-in models have a loss to train by"
        if case.precision in ("int8", "bf32"):
            return f"{case.precision} is for inference"
        return None

    def reference_row_count(self, affordable: int) -> int:
        # Batch norm trains chaotically on three values.
        return 2 if affordable == 3 else affordable


TASK = Training()
