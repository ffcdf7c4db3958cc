"""The pieces of a report, which each format renders in its own way."""

from dataclasses import dataclass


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
