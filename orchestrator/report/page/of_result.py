"""A result's page."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.analysis.evidence import Evidence
from orchestrator.domain.summary import Summary
from orchestrator.domain.work import Status
from orchestrator.report import answer, document
from orchestrator.report.blocks import Bullets, Table
from orchestrator.report.case_section import case_section
from orchestrator.report.cases import CaseGroup, case_groups
from orchestrator.report.charts import across_cases
from orchestrator.report.charts.of_case import CaseCharts
from orchestrator.report.gate_section import gate_lines
from orchestrator.report.labels import heading, labelled
from orchestrator.report.page.parts import ChartBudget, Fold, Gallery, Page, Part, Section, sections
from orchestrator.report.page.provenance import provenance
from orchestrator.report.page.runs_part import runs_part, stride
from orchestrator.report.text import counted

_MOST_OPEN_CASES = 3
_MOST_OPEN_ROWS = 12


def _shortened(part: Part) -> Part:
    if isinstance(part, Table) and len(part.rows) > _MOST_OPEN_ROWS:
        return Fold(f"The table, with {len(part.rows)} rows", [part])
    return part


def _troubles(summary: Summary, groups: list[CaseGroup]) -> Iterator[Section]:
    lacking, warned = [], []
    for group in groups:
        case, labels = heading(group.cells[0], summary), labelled(group.cells)
        concerned = defaultdict(list)
        for cell in group.cells:
            if cell.status != Status.OK:
                lacking.append([labels[cell.id], cell.status.value, cell.reason or "", case])
            for warning in cell.warnings:
                concerned[warning].append(labels[cell.id])
        warned += [[", ".join(names), warning, case] for warning, names in concerned.items()]
    for title, headers, rows in (
        ("Cells without a figure", ["contender", "status", "reason", "case"], lacking),
        ("Warnings", ["contender", "warning", "case"], warned),
    ):
        if rows:
            columns = slice(None if len(groups) > 1 else -1)
            table = Table(headers[columns], [row[columns] for row in rows], tuple(headers))
            yield Section(title, [_shortened(table)], f"{title} ({len(rows)})")


def _lead(summary: Summary) -> Iterator[Part]:
    yield from document.opening(summary)
    if summary.gate:
        yield next(gate_lines(summary.gate))
    if lacking := [cell for cell in summary.cells if cell.status != Status.OK]:
        named = list(dict.fromkeys(f"{cell.contender} ({cell.status})" for cell in lacking))
        more = ", and more" * (len(named) > _MOST_OPEN_CASES)
        yield (
            f"No figure for {len(lacking)} of {counted(len(summary.cells), 'cell')}: "
            f"{', '.join(named[:_MOST_OPEN_CASES])}{more}."
        )


def _cases(
    evidence: Evidence, groups: list[CaseGroup], allowance: ChartBudget, styles: dict[str, int]
) -> list[Section]:
    found, every = [], stride(evidence)
    for group in groups:
        (section,), labels = sections(case_section(group, evidence.summary)), labelled(group.cells)
        table, *rest = section.parts
        runs = (
            p for c in group.cells for p in runs_part(evidence.details[c.id], labels[c.id], every)
        )
        gallery = allowance.gallery(CaseCharts(group, evidence, styles))
        found.append(Section(section.title, [table, gallery, *rest, *runs]))
    if len(found) <= _MOST_OPEN_CASES:
        return [replace(found[0], link="Cases" if found[1:] else "Figures"), *found[1:]]
    return [Section("Each case", [Fold(each.title, each.parts) for each in found], "Cases")]


def page(evidence: Evidence, charts: str) -> Page:
    summary, groups = evidence.summary, case_groups(evidence.summary)
    names = dict.fromkeys(label for group in groups for label in labelled(group.cells).values())
    names |= dict.fromkeys(cell.contender for cell in summary.cells)
    styles, allowance = (
        {name: at for at, name in enumerate(names)},
        ChartBudget(charts, len(summary.cells)),
    )
    crossovers = allowance.gallery(across_cases.crossover_charts(summary, styles), 0.25)
    sweeps = allowance.gallery(across_cases.sweep_charts(summary, styles), 0.4)
    curves = Gallery(crossovers.charts + sweeps.charts)
    trade_offs = allowance.gallery(across_cases.trade_off_charts(summary, styles), 0.3)
    found = []
    if across := [_shortened(block) for block in document.across_cases(summary)]:
        found.append(Section("Across cases", [curves, *across], "Across cases"))
    found += [*_cases(evidence, groups, allowance, styles), *_troubles(summary, groups)]
    if trade_offs.charts:
        found.append(Section("What speed costs", [trade_offs], "Trade-offs"))
    found += sections(document.closing(summary))
    if notes := [*document.notes(summary), *allowance.remark()]:
        found.append(Section("Notes", [Bullets(notes)]))
    titles = [f"Part {name}" for name in evidence.merge.parts] if evidence.merge else [""]
    manifests = dict(zip(titles, (manifest for manifest, _ in evidence.stored), strict=True))
    works = list(dict.fromkeys(cell.work for cell in summary.cells))
    subject = works[0] if len(works) == 1 else f"{works[0]}, and {len(works) - 1} more"
    return Page(
        heading(groups[0].cells[0], summary) if len(groups) == 1 else subject,
        answer.of_result(summary),
        list(_lead(summary)),
        [*found, *provenance(manifests, summary.margin)],
    )
