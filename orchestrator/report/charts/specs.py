"""A chart as data: three kinds of plot serve for all."""

from dataclasses import dataclass, field

from orchestrator.domain.summary import Interval

Span = tuple[float, float]


@dataclass(frozen=True)
class Row:
    label: str
    # The value in words, or why there is none.
    shown: str
    value: float | None = None
    interval: Interval | None = None
    # The runs behind it.
    dots: list[float] = field(default_factory=list)
    style: int = 0


@dataclass(frozen=True)
class Rows:
    """Bars from 0; or, with a margin, ratios against 1."""

    axis: str
    rows: list[Row]
    margin: float | None = None


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    interval: Interval | None = None
    note: str | None = None


@dataclass(frozen=True)
class Series:
    label: str
    points: list[Point]
    style: int = 0


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False
    # Where the values have names, or are few.
    ticks: dict[float, str] | None = None


@dataclass(frozen=True)
class Curves:
    x: Axis
    y: Axis
    series: list[Series]
    joined: bool = True
    # A dashed line across, as at a ratio of 1.
    level: float | None = None


@dataclass(frozen=True)
class Strip:
    """One cell's passes: seconds of computing against milliseconds, a list for each run."""

    label: str
    runs: list[list[Span]]
    warm_ups: list[Span]
    throttled: list[Span]
    style: int = 0


@dataclass(frozen=True)
class Chart:
    # Its files are named by this and a number.
    kind: str
    title: str
    subject: str
    # How to read it.
    caption: str
    plot: Rows | Curves | list[Strip]
