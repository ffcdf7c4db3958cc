"""A summary's cells, ratios and gains, case by case."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from orchestrator.domain.summary import CellSummary, Gain, Ratio, Summary

Item = TypeVar("Item")
Key = TypeVar("Key")


def by_case(items: list[Item], case_of: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[case_of(item)].append(item)
    return groups


@dataclass(frozen=True)
class CaseGroup:
    cells: list[CellSummary]
    ratios: list[Ratio]
    gains: list[Gain]

    def leads(self) -> tuple[CellSummary, list[Ratio]] | None:
        """The fastest with its ratios, if each of them shows it."""
        for cell in self.cells:
            own = [ratio for ratio in self.ratios if cell.id in (ratio.a, ratio.b)]
            if own and all(r.verdict == ("faster" if r.a == cell.id else "slower") for r in own):
                return cell, own
        return None

    @property
    def all_equivalent(self) -> bool:
        return {ratio.verdict for ratio in self.ratios} == {"equivalent"}


def case_groups(summary: Summary) -> list[CaseGroup]:
    case_of = {cell.id: (cell.part, cell.case) for cell in summary.cells}
    within = [ratio for ratio in summary.ratios if case_of[ratio.a] == case_of[ratio.b]]
    ratios = by_case(within, lambda ratio: case_of[ratio.a])
    gains = by_case(summary.gains, lambda gain: case_of[gain.a])
    cells = by_case(summary.cells, lambda cell: case_of[cell.id])
    return [CaseGroup(own, ratios[case], gains[case]) for case, own in cells.items()]
