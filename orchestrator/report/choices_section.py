"""The report's end: what to run each work on."""

import itertools
from collections.abc import Iterator

from orchestrator.domain.summary import CellSummary, Choice, Summary
from orchestrator.report.blocks import Block, Bullets, Heading
from orchestrator.report.figures import number
from orchestrator.report.labels import place, speed, speed_header

_MOST_NAMED = 4


def _figure(cell: CellSummary, goal: str) -> str:
    if goal == "cheapest":
        return f"{number(cell.cost_per_million)} a million samples"
    if goal == "most_frugal" and cell.readings:
        read = ((source, each.joules_per_sample) for source, each in cell.readings.energy.items())
        return (
            " and ".join(f"{number(1000 * j)} {s.upper()} mJ" for s, j in read if j) + " a sample"
        )
    tail = f", p99 {number(cell.batch_ms.p99)} ms" if goal == "within_budget" else ""
    return f"{speed(cell)} {speed_header(cell)}{tail}"


def _named(cell: CellSummary, goal: str, summary: Summary) -> str:
    means = cell.device, cell.precision, f"batch {cell.batch}", cell.layout, place(cell, summary)
    return f"{cell.contender} on {', '.join(filter(None, means))} ({_figure(cell, goal)})"


def _line(choice: Choice, cells: dict[str, CellSummary], summary: Summary) -> str:
    goal = choice.goal.replace("_", " ").capitalize()
    if choice.goal == "within_budget":
        goal = f"Fastest with a p99 within {1000 * (summary.latency_budget or 0):g} ms"
    named = [_named(cells[cell], choice.goal, summary) for cell in choice.among[:_MOST_NAMED]]
    if choice.cell:
        return f"{goal}: {named[0]}"
    if not named:
        return f"{goal}: none can be named, since {choice.reason}"
    more = [f"{len(choice.among) - len(named)} more"] * (len(choice.among) > len(named))
    return f"{goal}: the data cannot tell; {choice.reason}. It is {', or '.join(named + more)}"


def choices_section(summary: Summary) -> Iterator[Block]:
    cells = {cell.id: cell for cell in summary.cells}
    for work, choices in itertools.groupby(summary.choices, lambda choice: choice.work):
        yield Heading(f"What to choose for {work}")
        yield Bullets([_line(choice, cells, summary) for choice in choices])
