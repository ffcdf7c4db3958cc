"""The pieces of a report, which each format renders in its own way."""

from collections.abc import Collection
from dataclasses import dataclass

from orchestrator.report.figures import NONE

# The width of the screen, in characters.
COLUMNS = 100
# A table's texts, by the header of their column.
Columns = dict[str, list[str]]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[str]]
    # The headers of the columns that hold words. These are aligned left, and numbers right.
    words: tuple[str, ...] = ()

    @classmethod
    def of(cls, columns: Columns, words: tuple[str, ...]) -> "Table":
        return cls(list(columns), [list(row) for row in zip(*columns.values(), strict=True)], words)

    @property
    def alignment(self) -> list[str]:
        return ["left" if header in self.words else "right" for header in self.headers]


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Legend:
    """What columns mean, by their headers."""

    meanings: dict[str, str]

    @property
    def lines(self) -> list[str]:
        return [f"{header}: {meaning}" for header, meaning in self.meanings.items()]


Block = Heading | Table | Bullets | Legend | str


def without_empty(columns: Columns, kept: Collection[str] = ()) -> Columns:
    """Drop the columns that have no value, except for those named in `kept`."""
    return {
        header: texts for header, texts in columns.items() if header in kept or set(texts) - {NONE}
    }


def _width(columns: Columns) -> int:
    # A header is padded by two characters, and two more separate the columns.
    return sum(max(len(header) + 2, *map(len, texts)) + 2 for header, texts in columns.items()) - 2


def fitted(columns: Columns, expendable: tuple[str, ...]) -> Columns:
    """Drop the expendable columns, in their order, until the table fits the screen."""
    kept = dict(columns)
    for header in expendable:
        if _width(kept) > COLUMNS:
            kept.pop(header, None)
    return kept
