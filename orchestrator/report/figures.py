"""How numbers are written in a report."""

from orchestrator.domain.summary import Interval, Ratio

# What a table shows where it has no value.
NONE = "-"
_LONG_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))


def number(value: float | None) -> str:
    if value is None:
        return NONE
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def scientific(value: float | None) -> str:
    return NONE if value is None else f"{value:.1e}"


def span(interval: Interval | None) -> str:
    return f"{number(interval[0])}-{number(interval[1])}" if interval else NONE


def with_span(value: float | None, interval: Interval | None) -> str:
    return f"{number(value)} ({span(interval)})" if interval else number(value)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NONE
    for unit_seconds, unit in _LONG_UNITS:
        if seconds >= 2 * unit_seconds:
            return f"{number(seconds / unit_seconds)} {unit}"
    return f"{number(seconds)} s"


def factor(value: float, interval: Interval | None) -> str:
    """Write a ratio, with a third decimal where two would hide whether the interval includes 1."""
    places = 3 if interval and any(f"{bound:.2f}" == "1.00" for bound in interval) else 2
    bounds = f" ({interval[0]:.{places}f}-{interval[1]:.{places}f})" if interval else ""
    return f"{value:.{places}f}x{bounds}"


def times(ratio: Ratio, inverse: bool = False) -> str:
    if not inverse:
        return factor(ratio.ratio, ratio.ci95)
    return factor(1 / ratio.ratio, ratio.ci95 and (1 / ratio.ci95[1], 1 / ratio.ci95[0]))


def percent(share: float) -> str:
    return f"{share * 100:.4g}%"
