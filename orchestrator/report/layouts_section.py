"""Cases with instances in one table, a row to a cell, as vendors publish theirs."""

from collections.abc import Iterator

from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import Status
from orchestrator.report.blocks import Block, Heading, Table
from orchestrator.report.figures import NONE, number


def _per_watt(cell: CellSummary) -> float | None:
    return cell.readings.energy["cpu"].samples_per_s_per_watt if cell.readings else None


def layouts_section(cells: list[CellSummary]) -> Iterator[Block]:
    cells = [cell for cell in cells if cell.layout]
    if len({cell.case for cell in cells}) < 2:
        return
    names = list(dict.fromkeys(cell.contender for cell in cells))
    cells.sort(key=lambda cell: names.index(cell.contender))
    columns = {
        "contender": [f"{cell.contender} {cell.version or ''}".strip() for cell in cells],
        "model": [f"{c.model} {c.image_size or ''}".strip() for c in cells],
        "precision": [cell.precision for cell in cells],
        "samples/s": [
            number(c.throughput.median) if c.status == Status.OK else c.status.value for c in cells
        ],
        "samples/s/W": [number(_per_watt(cell)) for cell in cells],
        "latency ms": [number(cell.batch_ms.median) for cell in cells],
        "batch": [str(cell.batch) for cell in cells],
        "layout": [cell.layout or NONE for cell in cells],
        "instances": [str(cell.instances) for cell in cells],
    }
    yield Heading("All layouts")
    yield Table.of(columns, ("contender", "model", "precision", "layout"))
    yield "Throughput is that of all instances together. Latency and batch are each instance's."
