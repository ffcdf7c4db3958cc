"""The throughput of instances that ran side by side."""

import itertools
from collections.abc import Sequence

from orchestrator.domain.run import Turn


def _passes_within(turn: Turn, start: float, end: float) -> float:
    """A timing that the window cuts counts by the part inside it."""
    edges = itertools.accumulate(turn.seconds, initial=turn.began or 0)
    return turn.depth * sum(
        max(0, min(end, after) - max(start, before)) / seconds
        for (before, after), seconds in zip(itertools.pairwise(edges), turn.seconds, strict=True)
    )


def passes_per_s(turns: Sequence[Turn]) -> float | None:
    """The instances' passes a second in one turn, while all of them were computing."""
    if any(turn.began is None for turn in turns):
        return None
    start = max(turn.began or 0 for turn in turns)
    end = min((turn.began or 0) + sum(turn.seconds) for turn in turns)
    if end <= start:
        return None
    return sum(_passes_within(turn, start, end) for turn in turns) / (end - start)
