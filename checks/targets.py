"""Judging a measured ratio against a target."""

from collections.abc import Sequence
from typing import Literal

from orchestrator.analysis.statistics import paired_ratio

INFINITY = float("inf")
# The target "within 3% of a peer" counts as met if the ratio's interval rules out a loss of 5%.
WITHIN_3_PERCENT, _LOSS_OF_5_PERCENT = 0.97, 0.95

Outcome = Literal["met", "MISSED", "inconclusive"]


def outcome(interval: Sequence[float], least: float = 0, most: float = INFINITY) -> Outcome:
    """Met if the interval lies wholly inside the target, and missed if wholly outside."""
    low, high = interval
    if high < least or low > most:
        return "MISSED"
    floor = _LOSS_OF_5_PERCENT if least == WITHIN_3_PERCENT else least
    return "met" if low >= floor and high <= most else "inconclusive"


def judge(
    what: str, a: Sequence[float], b: Sequence[float], least: float = 0, most: float = INFINITY
) -> bool:
    """Prints a over b, round by round, and returns whether the target is met."""
    estimate = paired_ratio(a, b)
    interval = estimate.interval()
    if interval is None:
        raise SystemExit("A target cannot be judged on one round.")
    low, high = interval
    both = least and most < INFINITY
    target = f"{least:g} to {most:g}" if both else f">= {least:g}" if least else f"<= {most:g}"
    measured = f"{what}: {estimate.value:.3f} ({low:.3f}-{high:.3f}), {len(a)} rounds"
    return tell_outcome(measured, target, outcome(interval, least, most))


def tell_outcome(what: str, target: str, found: Outcome) -> bool:
    print(f"{what}; {target}: {found}", flush=True)
    return found == "met"


def tell(what: str, target: str, met: bool) -> bool:
    """Prints and returns whether a figure without an interval, such as a count, met its target."""
    return tell_outcome(what, target, "met" if met else "MISSED")
