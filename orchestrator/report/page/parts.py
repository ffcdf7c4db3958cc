"""What a page is made of, beyond the blocks that every format has."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from orchestrator.report.blocks import Block, Heading
from orchestrator.report.charts.specs import Chart


@dataclass(frozen=True)
class Gallery:
    charts: list[Chart]


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class Series:
    """Figures in running order, under a label."""

    label: str
    figures: str


@dataclass(frozen=True)
class Fold:
    title: str
    parts: list["Part"]


Part = Block | Gallery | Command | Series | Fold


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[Part]
    # Its name among the page's links, if it has one.
    link: str | None = None


@dataclass(frozen=True)
class Page:
    subject: str
    answer: str
    lead: list[Part]
    sections: list[Section]


def sections(blocks: Iterable[Block]) -> list[Section]:
    """Of blocks that begin with a heading."""
    found: list[Section] = []
    for block in blocks:
        if isinstance(block, Heading):
            found.append(Section(block.text, []))
        else:
            found[-1].parts.append(block)
    return found


class ChartBudget:
    """How many more charts a page may have. Each takes about a sixth of a second to draw."""

    def __init__(self, charts: str, cells: int) -> None:
        """`charts` is --charts."""
        self._left = {"off": 0, "all": 10**9}.get(charts, 60 if cells <= 200 else 20)
        self._is_off = charts == "off"
        self._is_cut = False

    def gallery(self, charts: Iterable[Chart], share: float = 1) -> Gallery:
        """Takes at most this share of what is left."""
        if self._is_cut and not self._left:
            return Gallery([])
        most = round(self._left * share)
        taken = list(itertools.islice(charts, most + 1))
        self._is_cut |= len(taken) > most
        self._left -= len(taken := taken[:most])
        return Gallery(taken)

    def remark(self) -> Iterator[str]:
        if self._is_cut and self._is_off:
            yield "This page was written with --charts off."
        elif self._is_cut:
            yield "Some charts are left out to keep this page light; --charts all draws them."


# Earlier names, which released programs may still import.
Allowance = ChartBudget
