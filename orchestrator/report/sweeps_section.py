"""Cases that differ in one size, in one table: throughputs, and a GPU's speed-up over the CPU."""

from collections import defaultdict
from collections.abc import Iterator

from orchestrator.domain.summary import CellSummary, Crossover, Summary
from orchestrator.domain.work import in_bytes
from orchestrator.report.blocks import Block, Heading, Table, number, times
from orchestrator.report.labels import heading, labelled, place, speed, speed_header


def _axis(cell: CellSummary) -> str:
    return "workers" if cell.task == "loader" else "size" if cell.size else "batch"


def _at(cell: CellSummary) -> str:
    return in_bytes(cell.size or 0) if cell.transfer else str(getattr(cell, _axis(cell)))


def _title(cell: CellSummary, summary: Summary) -> str:
    return heading(cell, summary, cell.but(**{_axis(cell): 0 if _axis(cell) == "batch" else None}))


def sweeps(summary: Summary) -> Iterator[Block]:
    found: dict[str, dict[str, list[CellSummary]]] = defaultdict(lambda: defaultdict(list))
    for cell in sorted(summary.cells, key=lambda cell: getattr(cell, _axis(cell))):
        found[_title(cell, summary)][_at(cell)].append(cell)
    for title, points in found.items():
        if len(points) > 1:
            cells = next(iter(points.values()))
            yield Heading(f"{title}: {speed_header(cells[0])} by {_axis(cells[0])}")
            rows = [[at, *map(speed, row)] for at, row in points.items()]
            yield Table([_axis(cells[0]), *labelled(cells).values()], rows)


def _conclusion(crossover: Crossover, at: dict[int, str]) -> str:
    axis, ahead, behind = crossover.axis, crossover.ahead_from, crossover.behind_until
    first, last = crossover.points[0].at, crossover.points[-1].at
    if ahead == first:
        return f"The GPU is faster at every {axis} measured."
    if behind == last:
        return f"The CPU is faster at {axis} {at[last]}, the largest measured."
    if ahead is None:
        return "The data cannot tell where the GPU overtakes; more --runs narrow the intervals."
    before = f"The CPU is faster at {axis} {at[behind]}" if behind else "The data cannot tell below"
    return f"Crossover: the GPU is faster from {axis} {at[ahead]} on. {before}."


def speed_ups(summary: Summary) -> Iterator[Block]:
    cells = {cell.id: cell for cell in summary.cells}
    for crossover in summary.crossovers:
        pairs = [(cells[point.gain.a], cells[point.gain.b]) for point in crossover.points]
        gpu, cpu = pairs[0]
        shown = [_at(cell) for cell, _ in pairs]
        yield Heading(
            f"{gpu.contender}, {_title(gpu, summary)}: over the CPU in {cpu.precision}"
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
