"""Judging a measured ratio against a target."""

from collections.abc import Sequence

from orchestrator.analysis.statistics import paired_ratio

INFINITY = float("inf")


def judge(
    what: str, a: Sequence[float], b: Sequence[float], least: float = 0, most: float = INFINITY
) -> bool:
    """Prints a over b, round by round. A target that allows 3% or less is met unless the interval
    lies wholly outside it; any other, only if the interval lies wholly inside."""
    estimate = paired_ratio(a, b)
    ratio, interval = estimate.value, estimate.interval()
    if interval is None:
        raise SystemExit("A target cannot be judged on one round.")
    low, high = interval
    narrow = least >= 0.97 and (least < 1 or most <= 1.03)
    met = (high >= least and low <= most) if narrow else (low >= least and high <= most)
    both = least and most < INFINITY
    target = f"{least:g} to {most:g}" if both else f">= {least:g}" if least else f"<= {most:g}"
    return tell(f"{what}: {ratio:.3f} ({low:.3f}-{high:.3f}), {len(a)} rounds", target, met)


def tell(what: str, target: str, met: bool) -> bool:
    print(f"{what}; {target}: {'met' if met else 'MISSED'}", flush=True)
    return met
