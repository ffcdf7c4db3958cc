"""The pieces of a report, which each format renders in its own way, and how figures look."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from orchestrator.domain.summary import Interval, Ratio


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[str]]
    # The headers of the columns that hold words, not figures.
    words: tuple[str, ...] = ()

    @classmethod
    def of(cls, columns: dict[str, list[str]], words: tuple[str, ...]) -> "Table":
        return cls(list(columns), [list(row) for row in zip(*columns.values(), strict=True)], words)

    @property
    def alignment(self) -> list[str]:
        return ["left" if header in self.words else "right" for header in self.headers]


@dataclass(frozen=True)
class Bullets:
    items: list[str]


Block = Heading | Table | Bullets | str
NONE = "-"


Item = TypeVar("Item")
Key = TypeVar("Key")


def by_case(items: list[Item], case_of: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[case_of(item)].append(item)
    return groups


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
