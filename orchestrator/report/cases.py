"""A summary's cells, ratios and gains, case by case."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from orchestrator.analysis.stopping import is_tie
from orchestrator.domain.summary import CellSummary, Gain, Ratio, Summary
from orchestrator.domain.work import Status

Item = TypeVar("Item")
Key = TypeVar("Key")


def by_case(items: list[Item], case_of: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[case_of(item)].append(item)
    return groups


def _inverted(ratio: Ratio) -> Ratio:
    changes = {
        "a": ratio.b,
        "b": ratio.a,
        "ratio": 1 / ratio.ratio,
        "ci95": ratio.ci95 and (1 / ratio.ci95[1], 1 / ratio.ci95[0]),
        "ratio_of_medians": 1 / ratio.ratio_of_medians,
        "verdict": {"faster": "slower", "slower": "faster"}.get(ratio.verdict, ratio.verdict),
    }
    return ratio.model_copy(update=changes)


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
    def ranking(self) -> list[CellSummary]:
        """The cells that have a speed, the fastest first.

        Where every pair has a ratio, the ratios give the order. On a noisy machine the medians
        can order close cells otherwise, and the ratios are the sharper of the two.
        """
        measured = [cell for cell in self.cells if cell.status == Status.OK]
        wins = Counter(ratio.a if ratio.ratio >= 1 else ratio.b for ratio in self.ratios)
        return sorted(measured, key=lambda cell: (-wins[cell.id], -(cell.throughput.median or 0)))

    def over(self, cell: CellSummary, other: CellSummary) -> Ratio | None:
        """The speed of `cell` over that of `other`."""
        for ratio in self.ratios:
            if (ratio.a, ratio.b) == (cell.id, other.id):
                return ratio
            if (ratio.a, ratio.b) == (other.id, cell.id):
                return _inverted(ratio)
        return None

    def tie(self, margin: float) -> list[CellSummary]:
        """The fastest and those shown to be close to it, if all others are shown to be slower."""
        first, *rivals = self.ranking
        leads = [(rival, self.over(first, rival)) for rival in rivals]
        unbeaten = [(rival, lead) for rival, lead in leads if not lead or lead.verdict != "faster"]
        if unbeaten and all(lead and is_tie(lead.ci95, margin) for _, lead in unbeaten):
            return [first, *(rival for rival, _ in unbeaten)]
        return []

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
