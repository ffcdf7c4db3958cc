"""What cells, their machines and their speeds are called in a report."""

from orchestrator.domain.summary import CellSummary, Summary
from orchestrator.domain.work import Case, Status
from orchestrator.report.figures import number

# The gains that stand beside a case's own figures.
ACROSS = {"precision": "over fp32", "inputs": "over resident", "gpu": "over the first GPU"}


def labelled(cells: list[CellSummary]) -> dict[str, str]:
    """Of one case's cells, by id. A contender named twice is numbered."""
    names = [cell.contender for cell in cells]
    return {
        cell.id: name + (f" ({names[: at + 1].count(name)})" if names.count(name) > 1 else "")
        for at, (cell, name) in enumerate(zip(cells, names, strict=True))
    }


def place(cell: CellSummary, summary: Summary) -> str:
    """Empty for the CPU of a result that has one machine."""
    host = summary.host_of(cell)
    gpu = host.gpu_name(cell)
    if len(host.gpus) > 1 and cell.gpu_uuid:
        gpu += f", {cell.gpu_uuid[:12]}"
    return f"{gpu or host.cpu}, part {cell.part}" if cell.part else gpu


def heading(cell: CellSummary, summary: Summary, case: Case | None = None) -> str:
    where = place(cell, summary)
    return f"{case or cell.case}" + (f" ({where})" if where else "")


def speed_header(cell: CellSummary) -> str:
    return "GFLOP/s" if cell.task == "matmul" else f"{cell.unit}/s"


def scale(cell: CellSummary) -> float:
    """From samples/s to the unit of `speed_header`."""
    shown = cell.flop_per_s / 1e9 if cell.task == "matmul" and cell.flop_per_s else cell.units_per_s
    return shown / cell.throughput.median if shown and cell.throughput.median else 1


def speed(cell: CellSummary) -> str:
    if cell.status != Status.OK:
        return cell.status.value
    return number(scale(cell) * (cell.throughput.median or 0))
