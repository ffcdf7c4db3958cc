"""The pages of `compare` and of `report --history`."""

from collections.abc import Iterator

from orchestrator.analysis.evidence import Evidence
from orchestrator.domain.comparison import Comparison
from orchestrator.domain.history import History
from orchestrator.report import answer, comparison, history
from orchestrator.report.blocks import Bullets
from orchestrator.report.charts.across_results import comparison_charts, history_charts
from orchestrator.report.gate_section import gate_lines
from orchestrator.report.page.parts import ChartBudget, Fold, Page, Part, Section, sections
from orchestrator.report.page.provenance import provenance
from orchestrator.report.page.runs_part import runs_part, stride

_MOST_OPEN_CELLS = 6


def _runs(sides: dict[str, Evidence]) -> Iterator[Section]:
    parts: list[Part] = []
    for side, evidence in sides.items():
        # Each result may list half as many timings as it would on a page of its own.
        every = stride(evidence, share=0.5)
        for detail in evidence.details.values():
            label = f"{side} {detail.cell.contender} on {detail.cell.case}"
            parts += runs_part(detail, label, every)
    if len(parts) > _MOST_OPEN_CELLS:
        parts = [Fold("Every cell", parts)]
    if parts:
        yield Section("Runs", parts, "Runs")


def comparison_page(found: Comparison, old: Evidence, new: Evidence, charts: str) -> Page:
    budget, sides = ChartBudget(charts, len(found.cells)), {"old": old, "new": new}
    opening, *blocks = comparison.blocks(found)
    gallery, content = budget.gallery(comparison_charts(found)), sections(blocks)
    if gallery.charts:
        content.insert(0, Section("New over old", [gallery, *budget.remark()], "Charts"))
    manifests = {
        f"The {side} result, {evidence.summary.id}": evidence.stored[0][0]
        for side, evidence in sides.items()
    }
    return Page(
        subject=f"{found.new} against {found.old}",
        answer=answer.of_comparison(found),
        qualifiers=[next(gate_lines(found.gate))] if found.gate else [],
        lead=[opening],
        sections=[*content, *_runs(sides), *provenance(manifests, found.margin)],
    )


def history_page(found: History, charts: str) -> Page:
    budget, content = ChartBudget(charts, len(found.tracks)), []
    for subject, tracks in history.subjects(found).items():
        gallery = budget.gallery(history_charts(subject, tracks))
        content.append(Section(subject, [gallery, Fold("The figures", [history.table(tracks)])]))
    content.append(Section("Notes", [Bullets([*found.notes, *budget.remark()])]))
    return Page("history", answer.of_history(found), [], content)
