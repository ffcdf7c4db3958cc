"""Figures that are computed from the token times of one run, over all its instances.

A step gives every sequence of the batch one token, so a pass has one gap for each step after the
first, whatever its batch. Every function here takes time in proportion to the number of tokens.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from orchestrator.domain.run import Run

# With fewer, there would not be two gaps beyond the 99th percentile.
FEWEST_GAPS_FOR_P99 = 200

Seconds = NDArray[np.float64]


def _passes(run: Run) -> Iterator[list[float]]:
    turns = itertools.chain(run.turns, *run.other_instances)
    return (times for turn in turns for times in turn.token_seconds or () if times)


def gaps(*runs: Run) -> Seconds:
    """The time before each token but the first of its pass."""
    later = (times[1:] for run in runs for times in _passes(run))
    return np.fromiter(itertools.chain.from_iterable(later), np.float64)


def _median(seconds: Seconds) -> float | None:
    return float(np.median(seconds)) if len(seconds) else None


def first_token_s(run: Run) -> float | None:
    return _median(np.array([times[0] for times in _passes(run)]))


def median_gap_s(run: Run) -> float | None:
    return _median(gaps(run))


def mean_gap_s(run: Run) -> float | None:
    seconds = gaps(run)
    return float(seconds.mean()) if len(seconds) else None


def p99_gap_s(*runs: Run) -> float | None:
    """The nearest-rank 99th percentile of the gaps of these runs, or None if they are too few."""
    seconds = gaps(*runs)
    if len(seconds) < FEWEST_GAPS_FOR_P99:
        return None
    index = math.ceil(len(seconds) * 99 / 100) - 1
    return float(np.partition(seconds, index)[index])
