"""The throughput of instances that ran side by side."""

import itertools
from collections.abc import Sequence

from orchestrator.domain.run import Turn


def _passes_within(turn: Turn, start: float, end: float) -> float:
    """Counts a turn's passes from `start` to `end`. A timing partly inside counts in proportion."""
    edges = itertools.accumulate(turn.seconds, initial=turn.began or 0)
    return turn.depth * sum(
        max(0, min(end, after) - max(start, before)) / seconds
        for (before, after), seconds in zip(itertools.pairwise(edges), turn.seconds, strict=True)
    )


def passes_per_s(turns: Sequence[Turn]) -> float | None:
    """The total passes per second of all instances, while all of them were computing.

    `turns` has the same turn of each instance. The result is None if they did not overlap, or if a
    start time is unknown.
    """
    if any(turn.began is None for turn in turns):
        return None
    start = max(turn.began or 0 for turn in turns)
    end = min((turn.began or 0) + sum(turn.seconds) for turn in turns)
    if end <= start:
        return None
    return sum(_passes_within(turn, start, end) for turn in turns) / (end - start)
