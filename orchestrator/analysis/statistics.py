"""Intervals and verdicts. Throughputs err by factors, so everything works on logarithms."""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from scipy.special import stdtrit

from orchestrator.domain.summary import Interval, Verdict

Estimate = tuple[float, Interval | None]


def _estimate(centre: float, error: float, freedom: float) -> Estimate:
    reach = float(stdtrit(freedom, 0.975)) * error
    return math.exp(centre), (math.exp(centre - reach), math.exp(centre + reach))


def geometric_mean(values: Sequence[float]) -> Estimate:
    """With its 95% t interval, which one value does not have."""
    logs = [math.log(value) for value in values]
    if len(logs) < 2:
        return values[0], None
    return _estimate(fmean(logs), math.sqrt(variance(logs) / len(logs)), len(logs) - 1)


def paired_ratio(a: Sequence[float], b: Sequence[float]) -> Estimate:
    return geometric_mean([x / y for x, y in zip(a, b, strict=True)])


def unpaired_ratio(a: Sequence[float], b: Sequence[float]) -> Estimate:
    """Welch's interval, with the Welch-Satterthwaite degrees of freedom."""
    logs_a, logs_b = [math.log(x) for x in a], [math.log(y) for y in b]
    centre = fmean(logs_a) - fmean(logs_b)
    if min(len(a), len(b)) < 2:
        return math.exp(centre), None
    part_a, part_b = variance(logs_a) / len(a), variance(logs_b) / len(b)
    spread = part_a**2 / (len(a) - 1) + part_b**2 / (len(b) - 1)
    freedom = (part_a + part_b) ** 2 / spread if spread else 1
    return _estimate(centre, math.sqrt(part_a + part_b), freedom)


def verdict(interval: Interval | None, margin: float) -> Verdict:
    if interval is None:
        return "inconclusive"
    low, high = interval
    if 1 - margin <= low and high <= 1 + margin:
        return "equivalent"
    if low > 1:
        return "faster"
    return "slower" if high < 1 else "inconclusive"


def percentile(values: Sequence[float], percent: int) -> float | None:
    """By nearest rank. None unless at least two values lie beyond it."""
    if len(values) * (100 - percent) < 200:
        return None
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]
