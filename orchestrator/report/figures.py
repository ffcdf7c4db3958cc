"""How figures look."""

from orchestrator.domain.summary import Interval, Ratio

NONE = "-"


def number(value: float | None) -> str:
    if value is None:
        return NONE
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NONE
    units = ((86400, "d"), (3600, "h"), (60, "min"))
    size, unit = next((each for each in units if seconds >= 2 * each[0]), (1, "s"))
    return f"{number(seconds / size)} {unit}"


def factor(value: float, interval: Interval | None) -> str:
    """With a third decimal where two would hide whether the interval holds 1."""
    places = 3 if interval and any(f"{bound:.2f}" == "1.00" for bound in interval) else 2
    bounds = f" ({interval[0]:.{places}f}-{interval[1]:.{places}f})" if interval else ""
    return f"{value:.{places}f}x{bounds}"


def times(ratio: Ratio, inverse: bool = False) -> str:
    if not inverse:
        return factor(ratio.ratio, ratio.ci95)
    return factor(1 / ratio.ratio, ratio.ci95 and (1 / ratio.ci95[1], 1 / ratio.ci95[0]))


def percent(share: float) -> str:
    return f"{share * 100:.4g}%"
