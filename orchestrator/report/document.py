"""A summary as headings, sentences and tables, ready for any format."""

from collections.abc import Iterator

from orchestrator.domain.summary import Summary
from orchestrator.report.blocks import Block, Bullets, Heading
from orchestrator.report.case_section import case_section
from orchestrator.report.cases import case_groups
from orchestrator.report.choices_section import choices_section
from orchestrator.report.costs import energy_notes
from orchestrator.report.gate_section import gate_section
from orchestrator.report.layouts_section import layouts_section
from orchestrator.report.loader_section import loader_section
from orchestrator.report.parts_section import between_parts, machines
from orchestrator.report.published_section import published_section
from orchestrator.report.sweeps_section import speed_ups, sweeps


def opening(summary: Summary) -> Iterator[Block]:
    yield from machines(summary)
    if summary.imported:
        yield (
            f"Imported from {summary.imported}. Those figures are not Fairlap's, and are "
            "unchecked: no outputs were compared, and without raw passes there are no intervals or "
            "verdicts."
        )
    if summary.quick:
        yield "This is a quick run: it shows that things work, and is no basis for a verdict."
    if not summary.complete:
        yield "This measurement was interrupted or is under way; only runs that have ended count."


def across_cases(summary: Summary) -> Iterator[Block]:
    yield from sweeps(summary)
    yield from speed_ups(summary)
    yield from loader_section(summary)
    yield from between_parts(summary)
    yield from layouts_section(summary.cells)


def notes(summary: Summary) -> Iterator[str]:
    if any(ratio.ci95 for ratio in [*summary.ratios, *summary.gains]):
        yield (
            "Figures are medians over runs. A table's ratios are to its slowest contender; "
            "brackets hold 95% intervals."
        )
    yield from energy_notes(summary.cells)
    yield from summary.notes


def closing(summary: Summary) -> Iterator[Block]:
    yield from published_section(summary)
    if summary.repeats:
        yield Heading(f"What differs from result {summary.repeats}")
        yield Bullets(summary.differences) if summary.differences else "Nothing."
    yield from gate_section(summary.gate)
    yield from choices_section(summary)


def blocks(summary: Summary) -> Iterator[Block]:
    yield from opening(summary)
    for group in case_groups(summary):
        yield from case_section(group, summary)
    yield from across_cases(summary)
    yield from notes(summary)
    yield from closing(summary)
