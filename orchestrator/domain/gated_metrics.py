"""Which metrics --fail-slower gates. --metric chooses them."""

from collections.abc import Sequence

from orchestrator.domain.errors import UsageError, unknown
from orchestrator.domain.metric import Metric
from orchestrator.domain.task import Task


def gated_metrics(task: Task, names: Sequence[str]) -> list[Metric]:
    """The named metrics that the task has. If it has none of them, its first stays gated."""
    return [metric for metric in task.metrics if metric.name in names] or [task.metric]


def check_metric_names(
    names: Sequence[str], tasks: Sequence[Task], fail_slower: float | None
) -> None:
    if names and fail_slower is None:
        raise UsageError("--metric chooses what a gate checks. Add --fail-slower, or leave it out.")
    known = list(dict.fromkeys(metric.name for task in tasks for metric in task.metrics))
    for name in names:
        if name not in known:
            raise UsageError(f"--metric: {unknown('metric', name, known)}")
