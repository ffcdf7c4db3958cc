"""Refuses --min-quality where no cell could have a quality."""

from collections.abc import Sequence

from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.domain.task import requested_tasks


def check_min_quality(options: Options, models: Sequence[Model]) -> None:
    if options.min_quality is None:
        return
    if not any(task.serves_requests for task in requested_tasks(options)):
        raise UsageError(
            f"--min-quality does nothing for --task {options.task}. Leave it out, or add "
            "--task inference."
        )
    if not options.input_data and options.dataset == "synthetic":
        raise UsageError(
            "--min-quality needs real inputs, since quality on random ones means nothing. Add "
            "--inputs with a file or a folder of your data, or --dataset."
        )
    if not options.weights and not any(model.format for model in models):
        raise UsageError(
            f"--min-quality needs trained weights, and those of {models[0].name} are random. Add "
            "--weights, or give a trained model with --model."
        )
