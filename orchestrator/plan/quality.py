"""Refuses --min-quality where no cell could have a quality."""

from collections.abc import Sequence

from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.domain.task import requested_tasks


def check_min_quality(options: Options, models: Sequence[Model]) -> None:
    if options.min_quality is None:
        return
    tasks = requested_tasks(options)
    is_checked = any(task.check_gives_quality for task in tasks)
    if not is_checked and not any(task.serves_requests for task in tasks):
        raise UsageError(
            f"--min-quality does nothing for --task {options.task}. Leave it out, or add "
            "--task inference."
        )
    if not is_checked and not options.input_data and options.dataset == "synthetic":
        raise UsageError(
            "--min-quality needs real inputs, since quality on random ones means nothing. Add "
            "--inputs with a file or a folder of your data, or --dataset."
        )
    if not options.weights and not any(model.format for model in models):
        advice = "Give" if is_checked else "Add --weights, or give"
        raise UsageError(
            f"--min-quality needs trained weights, and those of {models[0].name} are random. "
            f"{advice} a trained model with --model."
        )
