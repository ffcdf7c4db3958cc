"""Cases that differ in one size, in one table: throughputs, and a GPU's speed-up over the CPU."""

from collections import defaultdict
from collections.abc import Iterator

from orchestrator.domain.summary import CellSummary, Crossover, Summary
from orchestrator.domain.work import in_bytes
from orchestrator.report.blocks import Block, Heading, Table
from orchestrator.report.figures import number, times
from orchestrator.report.labels import heading, labelled, place, speed, speed_header


def axis(cell: CellSummary) -> str:
    return "workers" if cell.task == "loader" else "size" if cell.size else "batch"


def position(cell: CellSummary) -> int:
    return int(getattr(cell, axis(cell)))


def position_name(cell: CellSummary) -> str:
    return in_bytes(cell.size or 0) if cell.transfer else str(position(cell))


def title(cell: CellSummary, summary: Summary) -> str:
    return heading(cell, summary, cell.but(**{axis(cell): 0 if axis(cell) == "batch" else None}))


def swept(summary: Summary) -> dict[str, list[list[CellSummary]]]:
    """By title, the cells at each position, the smallest first."""
    found: dict[str, dict[int, list[CellSummary]]] = defaultdict(lambda: defaultdict(list))
    for cell in sorted(summary.cells, key=position):
        found[title(cell, summary)][position(cell)].append(cell)
    return {name: list(points.values()) for name, points in found.items() if len(points) > 1}


def sweeps(summary: Summary) -> Iterator[Block]:
    for name, rows in swept(summary).items():
        first = rows[0][0]
        yield Heading(f"{name}: {speed_header(first)} by {axis(first)}")
        figures = [[position_name(row[0]), *map(speed, row)] for row in rows]
        yield Table([axis(first), *labelled(rows[0]).values()], figures)


def _conclusion(crossover: Crossover, at: dict[int, str]) -> str:
    along, ahead, behind = crossover.axis, crossover.ahead_from, crossover.behind_until
    first, last = crossover.points[0].at, crossover.points[-1].at
    if ahead == first:
        return f"The GPU is faster at every {along} measured."
    if behind == last:
        return f"The CPU is faster at {along} {at[last]}, the largest measured."
    if ahead is None:
        return "The data cannot tell where the GPU overtakes; more --runs narrow the intervals."
    before = (
        f"The CPU is faster at {along} {at[behind]}" if behind else "The data cannot tell below"
    )
    return f"Crossover: the GPU is faster from {along} {at[ahead]} on. {before}."


def speed_ups(summary: Summary) -> Iterator[Block]:
    cells = {cell.id: cell for cell in summary.cells}
    for crossover in summary.crossovers:
        pairs = [(cells[point.gain.a], cells[point.gain.b]) for point in crossover.points]
        gpu, cpu = pairs[0]
        shown = [position_name(cell) for cell, _ in pairs]
        yield Heading(
            f"{gpu.contender}, {title(gpu, summary)}: over the CPU in {cpu.precision}"
            + (f", {place(cpu, summary)}" if cpu.part != gpu.part else "")
        )
        columns = {
            crossover.axis: shown,
            "CPU ms": [number(cell.batch_ms.median) for _, cell in pairs],
            "GPU ms": [number(cell.batch_ms.median) for cell, _ in pairs],
            "speed-up": [times(point.gain) for point in crossover.points],
            "verdict": [str(point.gain.verdict) for point in crossover.points],
        }
        yield Table.of(columns, ("verdict",))
        yield _conclusion(
            crossover, {p.at: at for p, at in zip(crossover.points, shown, strict=True)}
        )
