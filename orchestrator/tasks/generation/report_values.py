"""Reads a cell's summary of generation, any part of which may be missing."""

from typing import Any

from orchestrator.domain.summary import CellSummary
from orchestrator.tasks.generation.metrics import TIME_PER_TOKEN_P99


def fact(cell: CellSummary, path: str) -> Any:
    """The value at a dotted path under the cell's `generation`, or None if a part is missing."""
    value: Any = cell.generation
    for name in path.split("."):
        value = None if value is None else getattr(value, name)
    return value


def has_p99_of_runs(cell: CellSummary) -> bool:
    """Whether single runs had enough tokens for a p99, so that it can have an interval."""
    p99 = cell.metrics.get(TIME_PER_TOKEN_P99.name)
    # If only one of several runs had enough, the figure would be that run's alone.
    return p99 is not None and (p99.stdev is not None or cell.runs == 1)
