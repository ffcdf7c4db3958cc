"""What a page is made of, beyond the blocks that every format has."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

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
    # Its name in the page's row of links, if it is linked there.
    link: str | None = None


@dataclass(frozen=True)
class Page:
    subject: str
    answer: str
    # What was measured and where. It stands at the end of the page's header.
    lead: list[Part]
    sections: list[Section]
    # How sure the answer is, and what it leaves out.
    qualifiers: list[Part] = field(default_factory=list)
    # What to choose.
    advice: list[Part] = field(default_factory=list)
    # The answer again, in one part for each metric that it speaks of.
    answer_lines: list[str] = field(default_factory=list)
    # Of a result with several models. It stands in the header, before the advice.
    overview: list[Section] = field(default_factory=list)


def sections(blocks: Iterable[Block]) -> list[Section]:
    """Split blocks at their headings. The first block must be a heading."""
    split: list[Section] = []
    for block in blocks:
        if isinstance(block, Heading):
            split.append(Section(block.text, []))
        else:
            split[-1].parts.append(block)
    return split


class ChartBudget:
    """How many more charts a page may have. Each takes about a sixth of a second to draw."""

    def __init__(self, charts: str, cells: int) -> None:
        """`charts` is the value of --charts, and `cells` is the number of cells on the page."""
        self._left = {"off": 0, "all": 10**9}.get(charts, 60 if cells <= 200 else 20)
        self._is_off = charts == "off"
        self._is_cut = False

    def gallery(self, charts: Iterable[Chart], share: float = 1) -> Gallery:
        """Take the first charts, up to this share of the budget that is left."""
        if self._is_cut and not self._left:
            return Gallery([])
        most = round(self._left * share)
        taken = list(itertools.islice(charts, most + 1))
        self._is_cut |= len(taken) > most
        self._left -= len(taken[:most])
        return Gallery(taken[:most])

    def remark(self) -> Iterator[str]:
        if self._is_cut and self._is_off:
            yield "This page was written with --charts off."
        elif self._is_cut:
            yield "Some charts are left out to keep this page light; --charts all draws them."


# Earlier names, which released programs may still import.
Allowance = ChartBudget
