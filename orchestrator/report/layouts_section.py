"""All cases with pinned instances in one table, with a row for each cell, as vendors publish."""

from collections.abc import Iterator

from orchestrator.domain.summary import CellSummary
from orchestrator.report.blocks import Block, Columns, Heading, Table, without_empty
from orchestrator.report.cases import by_case
from orchestrator.report.figures import NONE, number
from orchestrator.report.labels import speed, speed_header
from orchestrator.report.task_report import PASSES, report_of


def _samples_per_s_per_watt(cell: CellSummary) -> float | None:
    return cell.readings.energy["cpu"].samples_per_s_per_watt if cell.readings else None


def _figures(cells: list[CellSummary]) -> Columns:
    report = report_of(cells[0])
    if report.timings is not PASSES:
        return report.main_columns(cells)
    return {
        "samples/s/W": [number(_samples_per_s_per_watt(cell)) for cell in cells],
        "latency ms": [number(cell.batch_ms.median) for cell in cells],
    }


def _model(cell: CellSummary) -> str:
    return cell.work if cell.parameters else f"{cell.model} {cell.image_size or ''}".strip()


def _table(cells: list[CellSummary]) -> Table:
    names = list(dict.fromkeys(cell.contender for cell in cells))
    cells = sorted(cells, key=lambda cell: names.index(cell.contender))
    columns = {
        "contender": [f"{cell.contender} {cell.version or ''}".strip() for cell in cells],
        "model": list(map(_model, cells)),
        "precision": [cell.precision for cell in cells],
        speed_header(cells[0]): [speed(cell) for cell in cells],
        **_figures(cells),
        "batch": [str(cell.batch) for cell in cells],
        "layout": [cell.layout or NONE for cell in cells],
        "instances": [str(cell.instances) for cell in cells],
    }
    return Table.of(without_empty(columns), ("contender", "model", "precision", "layout"))


def layouts_section(cells: list[CellSummary]) -> Iterator[Block]:
    pinned = [cell for cell in cells if cell.layout]
    if len({cell.case for cell in pinned}) < 2:
        return
    # A column has one unit, so each task and unit gets its own table.
    groups = by_case(pinned, lambda cell: (cell.task, speed_header(cell)))
    for (task, header), group in groups.items():
        yield Heading("All layouts" if len(groups) == 1 else f"All layouts: {task}, {header}")
        yield _table(group)
    yield "A throughput is that of all instances together. Latency and batch are each instance's."
