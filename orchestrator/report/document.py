"""A summary as headings, sentences and tables, ready for any format."""

from collections.abc import Iterator

from orchestrator.domain.summary import Summary
from orchestrator.report.blocks import Block, Bullets, Heading, by_case
from orchestrator.report.case_section import case_section
from orchestrator.report.choices_section import choices_section
from orchestrator.report.costs import energy_notes
from orchestrator.report.gate_section import gate_section
from orchestrator.report.layouts_section import layouts_section
from orchestrator.report.loader_section import loader_section
from orchestrator.report.parts_section import between_parts, opening
from orchestrator.report.published_section import published_section
from orchestrator.report.sweeps_section import speed_ups, sweeps


def blocks(summary: Summary) -> Iterator[Block]:
    yield from opening(summary)
    if summary.quick:
        yield "This is a quick run: it shows that things work, and is no basis for a verdict."
    if not summary.complete:
        yield "This measurement was interrupted; only the runs that had ended are counted."
    case_of = {cell.id: (cell.part, cell.case) for cell in summary.cells}
    ratios = by_case([r for r in summary.ratios if r.paired], lambda ratio: case_of[ratio.a])
    gains = by_case(summary.gains, lambda gain: case_of[gain.a])
    for case, cells in by_case(summary.cells, lambda cell: case_of[cell.id]).items():
        yield from case_section(cells, ratios[case], gains[case], summary)
    yield from sweeps(summary)
    yield from speed_ups(summary)
    yield from loader_section(summary)
    yield from between_parts(summary)
    yield from layouts_section(summary.cells)
    if any(ratio.ci95 for ratio in [*summary.ratios, *summary.gains]):
        yield "Figures are medians over runs. Ratios are to the first; brackets hold 95% intervals."
    yield from energy_notes(summary.cells)
    yield from summary.notes
    yield from published_section(summary)
    if summary.repeats:
        yield Heading(f"What differs from result {summary.repeats}")
        yield Bullets(summary.differences) if summary.differences else "Nothing."
    yield from gate_section(summary.gate)
    yield from choices_section(summary)
