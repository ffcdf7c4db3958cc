"""The pieces of a report, which each format renders in its own way, and how figures look."""

from dataclasses import dataclass

from orchestrator.domain.summary import Ratio


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[str]]
    # The headers of the columns that hold words, not figures.
    words: tuple[str, ...] = ()

    @property
    def alignment(self) -> list[str]:
        return ["left" if header in self.words else "right" for header in self.headers]


@dataclass(frozen=True)
class Bullets:
    items: list[str]


Block = Heading | Table | Bullets | str
NONE = "-"


def number(value: float | None) -> str:
    if value is None:
        return NONE
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def times(ratio: Ratio, inverse: bool = False) -> str:
    power = -1 if inverse else 1
    text = f"{ratio.ratio**power:.2f}x"
    if ratio.ci95:
        low, high = sorted(bound**power for bound in ratio.ci95)
        text += f" ({low:.2f}-{high:.2f})"
    return text
