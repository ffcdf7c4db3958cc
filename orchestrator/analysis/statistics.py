"""Intervals and verdicts. Speeds err by factors, so everything works on logarithms."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from scipy.special import stdtrit

from orchestrator.domain.summary import Interval, Verdict

_MOST_ROUNDS = 100_000
# A factor of 1e100: two wild runs at a strict confidence must not overflow.
_WIDEST = 230


@dataclass(frozen=True)
class Estimate:
    """The logarithm of a value, with its standard error. One run gives no error."""

    centre: float
    error: float | None = None
    freedom: float = 0
    # Below 1 where the data decided when to stop: its intervals may then take only this share of
    # their chance to miss, since the stopping rule has taken the rest.
    risk_share: float = 1

    @property
    def value(self) -> float:
        return math.exp(self.centre)

    def interval(self, confidence: float = 0.95) -> Interval | None:
        if self.error is None:
            return None
        level = confidence + (1 - confidence) * (1 - self.risk_share)
        reach = min(_WIDEST, _quantile(self.freedom, level) * self.error)
        return math.exp(self.centre - reach), math.exp(self.centre + reach)

    def within(self, share: float) -> bool:
        interval = self.interval()
        return interval is not None and interval[1] <= self.value * (1 + share)


def after_settling(estimate: Estimate, first_look: int) -> Estimate:
    """For a paired ratio whose rounds went on, from `first_look`, until it gave an answer.

    Such a rule tends to stop when luck has moved the estimate towards an answer, and plain 95%
    intervals then cover the truth only 92 times in 100. As in a group-sequential trial, they are
    widened for the looks that were taken. `make simulate` gives the coverage.
    """
    rounds = estimate.freedom + 1
    return replace(estimate, risk_share=min(1, math.sqrt(first_look / rounds)))


def _quantile(freedom: float, confidence: float = 0.95) -> float:
    return float(stdtrit(freedom, (1 + confidence) / 2))


def _moments(values: Sequence[float]) -> tuple[float, float | None]:
    """The mean and sample variance of the logarithms."""
    logs = [math.log(value) for value in values]
    mean = fmean(logs)
    if len(logs) < 2:
        return mean, None
    return mean, math.fsum((log - mean) ** 2 for log in logs) / (len(logs) - 1)


def geometric_mean(values: Sequence[float]) -> Estimate:
    mean, variance = _moments(values)
    error = None if variance is None else math.sqrt(variance / len(values))
    return Estimate(mean, error, len(values) - 1)


def paired_ratio(a: Sequence[float], b: Sequence[float]) -> Estimate:
    return geometric_mean([x / y for x, y in zip(a, b, strict=True)])


def unpaired_ratio(a: Sequence[float], b: Sequence[float], drift: float | None = 0) -> Estimate:
    """Welch's interval, with the Welch-Satterthwaite degrees of freedom.

    `drift` is the deviation of a shift that all runs of one side share, which no number of them
    averages out. With None, each side's own deviation between runs stands for it.
    """
    (mean_a, variance_a), (mean_b, variance_b) = _moments(a), _moments(b)
    if variance_a is None or variance_b is None:
        return Estimate(mean_a - mean_b)
    shared = 1 if drift is None else 0
    part_a, part_b = variance_a * (1 / len(a) + shared), variance_b * (1 / len(b) + shared)
    total = part_a + part_b + 2 * math.log1p(drift or 0) ** 2
    spread = part_a**2 / (len(a) - 1) + part_b**2 / (len(b) - 1)
    freedom = min(1e6, total**2 / spread) if spread else 1e6
    return Estimate(mean_a - mean_b, math.sqrt(total), freedom)


def verdict(interval: Interval | None, margin: float) -> Verdict:
    if interval is None:
        return "inconclusive"
    low, high = interval
    if 1 - margin <= low and high <= 1 + margin:
        return "equivalent"
    if low > 1:
        return "faster"
    return "slower" if high < 1 else "inconclusive"


def rounds_needed(paired: Estimate, margin: float) -> int | None:
    """The rounds in all that would give a verdict, if the estimate and its scatter stayed."""
    if paired.error is None:
        return None
    done, centre = int(paired.freedom) + 1, paired.centre
    deviation = paired.error * math.sqrt(done)
    to_margin = min(math.log1p(margin) - centre, centre - math.log1p(-margin))
    reach = max(abs(centre), to_margin)
    counts = range(done + 1, _MOST_ROUNDS)
    index = bisect_left(counts, True, key=lambda n: _quantile(n - 1) * deviation < reach * n**0.5)
    return counts[index] if index < len(counts) else None


def percentile(values: Sequence[float], percent: int) -> float | None:
    """By nearest rank. None unless at least two values lie beyond it."""
    if len(values) * (100 - percent) < 200:
        return None
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]
