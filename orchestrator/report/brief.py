"""What a terminal shows by default: what was asked for, what went wrong, and then the answer."""

import re
from collections import defaultdict
from collections.abc import Iterator

from orchestrator.domain.summary import CellSummary, Choice, Summary
from orchestrator.domain.work import Status
from orchestrator.report import answer, document
from orchestrator.report.blocks import Block, Bullets, Heading, Table
from orchestrator.report.cases import CaseGroup, case_groups
from orchestrator.report.figures import NONE, duration, number, times
from orchestrator.report.labels import ACROSS, heading, labelled, speed, speed_header
from orchestrator.report.text import counted
from orchestrator.report.work_section import library_notes, profiles, work_columns

COLUMNS = 100
_MOST_WARNINGS = 4
_HOW_OFTEN = re.compile(r" \(in \d+ of \d+ runs\)$")
_QUALITY_COLUMNS = ("accuracy", "top-1 agreement")


def _lead_over(cell: CellSummary, group: CaseGroup) -> str:
    if cell.status != Status.OK:
        return NONE
    lead = group.over(group.ranking[0], cell)
    return times(lead) if lead else NONE


def _asked_for(cells: list[CellSummary], group: CaseGroup) -> dict[str, list[str]]:
    """The columns that only some options bring."""
    columns = {}
    if cells[0].scenario == "latency":
        columns["p99 ms"] = [number(cell.batch_ms.p99) for cell in cells]
    columns["projected epoch"] = [duration(cell.projected_epoch_s) for cell in cells]
    columns["cost/million"] = [number(cell.cost_per_million) for cell in cells]
    for across, header in ACROSS.items():
        gains = {gain.a: f"{gain.ratio:.2f}x" for gain in group.gains if gain.across == across}
        columns[header] = [gains.get(cell.id, NONE) for cell in cells]
    work = work_columns(cells)
    return columns | {header: work[header] for header in _QUALITY_COLUMNS if header in work}


def _fitted(columns: dict[str, list[str]]) -> dict[str, list[str]]:
    """Without the columns that can best be spared, as far as the screen's width needs."""
    fitted = dict(columns)
    # A status other than ok is also given under the table, with its reason.
    for spared in ("status", "version", "batch ms", "path used"):
        # A header is padded by two characters, and two more separate the columns.
        width = sum(max(len(header) + 2, *map(len, texts)) + 2 for header, texts in fitted.items())
        if width - 2 > COLUMNS:
            fitted.pop(spared, None)
    return fitted


def _table(group: CaseGroup, summary: Summary) -> Table:
    """The fastest first. A column with nothing in it is left out."""
    labels = labelled(group.cells)
    cells = group.ranking + [cell for cell in group.cells if cell.status != Status.OK]
    columns = {
        "contender": [labels[cell.id] for cell in cells],
        "version": [cell.version or NONE for cell in cells],
        "status": [cell.status.value if cell.checked else "unchecked" for cell in cells],
        speed_header(cells[0]): [speed(c) if c.status == Status.OK else NONE for c in cells],
        "batch ms": [number(cell.batch_ms.median) for cell in cells],
        "leader's lead": [_lead_over(cell, group) for cell in cells],
        **_asked_for(cells, group),
        "path used": [cell.path_used or NONE for cell in cells],
    }
    if {cell.runtime for cell in cells} - {None, summary.runtime}:
        columns["runtime"] = [cell.runtime or NONE for cell in cells]
    filled = {header: column for header, column in columns.items() if set(column) != {NONE}}
    return Table.of(_fitted(filled), ("contender", "version", "status", "path used", "runtime"))


def _warnings(cells: list[CellSummary], labels: dict[str, str]) -> Iterator[str]:
    """Each once, with all whom it concerns. Those that held in every run come first."""
    concerned: dict[str, list[str]] = defaultdict(list)
    pairs = [(warning, cell) for cell in cells for warning in cell.warnings]
    for warning, cell in sorted(pairs, key=lambda pair: bool(_HOW_OFTEN.search(pair[0]))):
        how_often = "".join(_HOW_OFTEN.findall(warning))
        concerned[warning.removesuffix(how_often)].append(labels[cell.id] + how_often)
    for warning, names in list(concerned.items())[:_MOST_WARNINGS]:
        yield f"Warning for {', '.join(names)}: {warning}"
    if len(concerned) > _MOST_WARNINGS:
        yield f"--verbose has {counted(len(concerned) - _MOST_WARNINGS, 'more warning')}"


def _case(group: CaseGroup, summary: Summary) -> Iterator[Block]:
    cells, labels = group.cells, labelled(group.cells)
    rounds = max((cell.runs for cell in group.ranking), default=0)
    title = heading(cells[0], summary)
    yield Heading(f"{title}; {counted(rounds, 'round')}" if rounds else title)
    yield _table(group, summary)
    reasons = [f"{labels[cell.id]} ({cell.status}): {cell.reason}" for cell in cells if cell.reason]
    yield Bullets([*reasons, *library_notes(cells, labels), *_warnings(cells, labels)])
    yield from profiles(cells, labels)


def _is_worth_showing(choice: Choice, summary: Summary, cases: int) -> bool:
    if choice.goal == "within_budget":
        return True
    if choice.goal == "cheapest":
        return any(cell.price_per_hour for cell in summary.cells)
    # Within one case, the answer names the fastest already.
    return bool(choice.cell) and (choice.goal != "fastest" or cases > 1)


def blocks(summary: Summary) -> Iterator[Block]:
    groups = case_groups(summary)
    yield from document.opening(summary)
    for group in groups:
        yield from _case(group, summary)
    yield from document.across_cases(summary)
    yield from summary.notes
    wanted = [c for c in summary.choices if _is_worth_showing(c, summary, len(groups))]
    yield from document.closing(summary.model_copy(update={"choices": wanted}))
    if any(ratio.ci95 for ratio in summary.ratios):
        yield "Brackets hold 95% intervals. --verbose adds set-up times, memory and every pair."
    yield answer.of_result(summary)
