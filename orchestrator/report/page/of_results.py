"""The pages of `compare` and of `report --history`."""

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

_MOST_OPEN = 6


def comparison_page(found: Comparison, old: Evidence, new: Evidence, charts: str) -> Page:
    allowance, sides = ChartBudget(charts, len(found.cells)), {"old": old, "new": new}
    opening, *blocks = comparison.blocks(found)
    gallery, told = allowance.gallery(comparison_charts(found)), sections(blocks)
    if gallery.charts:
        told.insert(0, Section("New over old", [gallery, *allowance.remark()], "Charts"))
    runs: list[Part] = []
    for side, evidence in sides.items():
        # The two share one page's room.
        every = stride(evidence, share=0.5)
        for detail in evidence.details.values():
            runs += runs_part(
                detail, f"{side} {detail.cell.contender} on {detail.cell.case}", every
            )
    if runs:
        told.append(
            Section("Runs", runs if len(runs) <= _MOST_OPEN else [Fold("Every cell", runs)], "Runs")
        )
    manifests = {f"The {side} result, {e.summary.id}": e.stored[0][0] for side, e in sides.items()}
    return Page(
        f"{found.new} against {found.old}",
        answer.of_comparison(found),
        [opening, *([next(gate_lines(found.gate))] if found.gate else [])],
        [*told, *provenance(manifests, found.margin)],
    )


def history_page(found: History, charts: str) -> Page:
    allowance = ChartBudget(charts, len(found.tracks))
    told = [
        Section(
            subject,
            [
                allowance.gallery(history_charts(subject, tracks)),
                Fold("The figures", [history.table(tracks)]),
            ],
        )
        for subject, tracks in history.subjects(found).items()
    ]
    told.append(Section("Notes", [Bullets([*found.notes, *allowance.remark()])]))
    return Page("history", answer.of_history(found), [], told)
