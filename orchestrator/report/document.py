"""A summary as headings, sentences and tables, ready for any format."""

from collections.abc import Iterator

from orchestrator.domain.summary import CellSummary, Summary
from orchestrator.domain.work import Case
from orchestrator.report.blocks import Block, Bullets, Heading
from orchestrator.report.case_section import case_section
from orchestrator.report.published_section import published_section
from orchestrator.report.text import counted


def blocks(summary: Summary) -> Iterator[Block]:
    host, cores = summary.host, counted(summary.host.cores, "core")
    driver = f", NVIDIA driver {host.driver}" if host.driver else ""
    yield f"Result {summary.id}: {host.cpu}, {cores}{driver}; {summary.runtime} runtime."
    if summary.quick:
        yield "This is a quick run: it shows that things work, and is no basis for a verdict."
    if not summary.complete:
        yield "This measurement was interrupted; only the runs that had ended are counted."
    cases: dict[Case, list[CellSummary]] = {}
    for cell in summary.cells:
        cases.setdefault(cell.case, []).append(cell)
    for case, cells in cases.items():
        yield from case_section(case, cells, summary)
    if any(ratio.ci95 for ratio in [*summary.ratios, *summary.gains]):
        yield "Figures are medians over runs. Ratios are to the first; brackets hold 95% intervals."
    yield from summary.notes
    yield from published_section(summary)
    if summary.repeats:
        yield Heading(f"What differs from result {summary.repeats}")
        yield Bullets(summary.differences) if summary.differences else "Nothing."
