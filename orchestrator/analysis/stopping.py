"""Which round comes next, and when a case has had enough."""

import itertools
from collections.abc import Collection, Sequence

from orchestrator.analysis.statistics import geometric_mean
from orchestrator.analysis.tally import Speeds, Tally, pairs
from orchestrator.domain.options import Options

# Stopping at the first narrow interval picks samples whose scatter is small by luck, and such
# intervals cover the truth only about 92 times in 100 (Chow and Robbins's rule). So the interval
# must stay narrow for several rounds running. `make simulate` gives this rule's coverage.
_FIRST_LOOK = 5
_LOOKS = 5
# The least that gives an interval, whatever the time limit.
_FEWEST_ROUNDS = 2
# A noisy machine may never reach --until, so each case has a limit even without --max-time.
_DEFAULT_SHARE_S = 1800.0


def series(speeds: Sequence[Speeds]) -> list[list[float]]:
    """What --until narrows: each pair's ratios by round, or a lone cell's throughputs."""
    if len(speeds) == 1:
        return [list(speeds[0].values())]
    return [
        [x / y for x, y in zip(*pairs(a, b), strict=True)]
        for a, b in itertools.combinations(speeds, 2)
    ]


def is_settled(values: Sequence[float], until: float) -> bool:
    looks = range(len(values), len(values) - _LOOKS, -1)
    return looks[-1] >= _FIRST_LOOK and all(
        geometric_mean(values[:count]).within(until) for count in looks
    )


def time_share_s(options: Options, spent_s: float, cases_left: int) -> float:
    """A case's even share of what the cases before it have left of --max-time."""
    return (options.max_time - spent_s) / cases_left if options.max_time else _DEFAULT_SHARE_S


def next_round(
    tally: Tally, cells: Collection[str], options: Options, share_s: float, after: int = 0
) -> int | None:
    """The first round past `after` that `cells` have yet to run together, if one is due."""
    if not cells:
        return None
    number = next(n for n in itertools.count(after + 1) if not tally.is_whole(n, cells))
    planned = number <= len(tally.heat.rounds)
    if number <= tally.begun or (planned and (number <= _FEWEST_ROUNDS or not options.max_time)):
        return number
    if tally.spent_s + tally.round_s > share_s:
        return None
    if planned:
        return number
    if until := options.until:
        narrowed = series([tally.speeds(cell) for cell in cells])
        return None if all(is_settled(values, until) for values in narrowed) else number
    return None
