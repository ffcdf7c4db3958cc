"""Cases that differ only along their task's sweep axis, and a GPU's speed-up over the CPU."""

from collections.abc import Iterator

from orchestrator.domain.registry import task_named
from orchestrator.domain.summary import CellSummary, Crossover, Summary
from orchestrator.report.blocks import Block, Heading, Table
from orchestrator.report.cases import by_case
from orchestrator.report.figures import NONE, times
from orchestrator.report.labels import (
    Comparatives,
    comparatives,
    heading,
    labelled,
    place,
    speed,
    speed_header,
)


def axis(cell: CellSummary) -> str:
    return task_named(cell.task).sweep_axis


def axis_title(cell: CellSummary) -> str:
    return axis(cell).replace("_", " ")


def position(cell: CellSummary) -> int:
    """The cell's value along its sweep. It is 0 where the values are names, which have no order."""
    value = cell.value_of(axis(cell))
    return value if isinstance(value, int) else 0


def position_name(cell: CellSummary) -> str:
    return task_named(cell.task).position_label(cell)


def title(cell: CellSummary, summary: Summary) -> str:
    return heading(cell, summary, cell.without(axis(cell)))


def crossover_title(crossover: Crossover, cell: CellSummary, summary: Summary) -> str:
    """A crossover runs along the batch or the size, which need not be its task's sweep axis."""
    return heading(cell, summary, cell.without(crossover.axis))


def crossover_names(crossover: Crossover, cells: dict[str, CellSummary]) -> dict[int, str]:
    """The label of each position along the crossover's axis. `cells` is by id."""
    at_each = {point.at: cells[point.gain.a] for point in crossover.points}
    return {
        at: position_name(cell) if axis(cell) == crossover.axis else str(at)
        for at, cell in at_each.items()
    }


def swept(summary: Summary) -> dict[str, list[list[CellSummary]]]:
    """For each sweep's title, the cells at each of its positions, the smallest first."""
    ordered = sorted(summary.cells, key=position)
    sweeps_by_title = {}
    for name, cells in by_case(ordered, lambda cell: title(cell, summary)).items():
        by_position = by_case(cells, lambda cell: cell.value_of(axis(cell)))
        if len(by_position) > 1:
            sweeps_by_title[name] = list(by_position.values())
    return sweeps_by_title


def _by_label(cells: list[CellSummary]) -> dict[str, str]:
    labels = labelled(cells)
    return {labels[cell.id]: speed(cell) for cell in cells}


def sweeps(summary: Summary) -> Iterator[Block]:
    for name, rows in swept(summary).items():
        first, values = rows[0][0], [_by_label(row) for row in rows]
        columns = {axis_title(first): [position_name(row[0]) for row in rows]}
        for label in dict.fromkeys(label for row in values for label in row):
            columns[label] = [row.get(label, NONE) for row in values]
        yield Heading(f"{name}: {speed_header(first)} by {axis_title(first)}")
        yield Table.of(columns, ())


def _conclusion(crossover: Crossover, names: dict[int, str], words: Comparatives) -> str:
    """`names` has the label of each position along the crossover's axis."""
    along = crossover.axis.replace("_", " ")
    ahead, behind = crossover.ahead_from, crossover.behind_until
    first, last = crossover.points[0].at, crossover.points[-1].at
    if ahead == first:
        return f"The GPU is {words.better} at every {along} measured."
    if behind == last:
        return f"The CPU is {words.better} at {along} {names[last]}, the largest measured."
    if ahead is None:
        return "The data cannot tell where the GPU overtakes; more --runs narrow the intervals."
    below = "Below that, the data cannot tell."
    if behind is not None:
        below = f"The CPU is {words.better} at {along} {names[behind]}."
    return f"Crossover: the GPU is {words.better} from {along} {names[ahead]} on. {below}"


def speed_ups(summary: Summary) -> Iterator[Block]:
    cells = {cell.id: cell for cell in summary.cells}
    for crossover in summary.crossovers:
        points = crossover.points
        on_gpu = [cells[point.gain.a] for point in points]
        on_cpu = [cells[point.gain.b] for point in points]
        gpu, cpu, words = on_gpu[0], on_cpu[0], comparatives(on_gpu)
        names = crossover_names(crossover, cells)
        subject = crossover_title(crossover, gpu, summary)
        text = f"{gpu.contender}, {subject}: over the CPU in {cpu.precision}"
        yield Heading(text if cpu.part == gpu.part else f"{text}, {place(cpu, summary)}")
        columns = {
            crossover.axis: [names[point.at] for point in points],
            f"CPU {speed_header(cpu)}": [speed(cell) for cell in on_cpu],
            f"GPU {speed_header(gpu)}": [speed(cell) for cell in on_gpu],
            "GPU over CPU": [times(point.gain) for point in points],
            "verdict": [words.verdict(point.gain.verdict) for point in points],
        }
        yield Table.of(columns, ("verdict",))
        yield _conclusion(crossover, names, words)
