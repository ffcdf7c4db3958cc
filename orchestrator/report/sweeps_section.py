"""Cases that differ only along one axis, and a GPU's speed-up over the CPU."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from orchestrator.domain.registry import task_named
from orchestrator.domain.summary import CellSummary, Crossover, Summary
from orchestrator.report.blocks import Block, Heading, Table
from orchestrator.report.figures import NONE, times
from orchestrator.report.labels import (
    Comparatives,
    comparatives,
    heading,
    labelled,
    main_metrics,
    place,
    speed,
    speed_header,
)
from orchestrator.report.text import listed


def axis(cell: CellSummary) -> str:
    return task_named(cell.task).sweep_axis


def axes(cell: CellSummary) -> list[str]:
    """All that reports draw the cell's task along. The first is its sweep axis."""
    parameters = task_named(cell.task).size_parameters
    return list(dict.fromkeys([axis(cell), *(("batch", *parameters) if parameters else ())]))


def position(cell: CellSummary, along: str | None = None) -> int:
    """The cell's value along a sweep. It is 0 where the values are names, which have no order."""
    value = cell.value_of(along or axis(cell))
    return value if isinstance(value, int) else 0


def position_name(cell: CellSummary, along: str | None = None) -> str:
    if along and along != axis(cell):
        return str(cell.value_of(along))
    return task_named(cell.task).position_label(cell)


def title(cell: CellSummary, summary: Summary, along: str | None = None) -> str:
    return heading(cell, summary, cell.without(along or axis(cell)))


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


@dataclass(frozen=True)
class Sweep:
    title: str
    axis: str
    # The cells at each of its positions, the smallest first.
    rows: list[list[CellSummary]]

    @property
    def axis_title(self) -> str:
        return self.axis.replace("_", " ")

    @property
    def position_names(self) -> list[str]:
        return [position_name(row[0], self.axis) for row in self.rows]

    def judged_by(self, metric: str) -> "Sweep":
        return replace(self, rows=[[cell.judged_by(metric) for cell in row] for row in self.rows])


def all_sweeps(summary: Summary) -> list[Sweep]:
    members = [(along, cell) for cell in summary.cells for along in axes(cell)]
    members.sort(key=lambda member: position(member[1], member[0]))
    grouped: dict[tuple[str, str], dict[object, list[CellSummary]]] = {}
    for along, cell in members:
        by_position = grouped.setdefault((title(cell, summary, along), along), {})
        by_position.setdefault(cell.value_of(along), []).append(cell)
    return [Sweep(*key, list(rows.values())) for key, rows in grouped.items() if len(rows) > 1]


def swept(summary: Summary) -> dict[str, list[list[CellSummary]]]:
    """For each sweep's title, the cells at each of its positions, the smallest first."""
    return {sweep.title: sweep.rows for sweep in all_sweeps(summary)}


def _by_label(cells: list[CellSummary]) -> dict[str, str]:
    labels = labelled(cells)
    return {labels[cell.id]: speed(cell) for cell in cells}


def sweeps(summary: Summary) -> Iterator[Block]:
    for sweep in all_sweeps(summary):
        views = [sweep.judged_by(metric) for metric in main_metrics(sweep.rows[0][0])]
        headers = [speed_header(view.rows[0][0]) for view in views]
        values = [_by_label(row) for view in views for row in view.rows]
        columns = {sweep.axis_title: sweep.position_names * len(views)}
        if len(views) > 1:
            columns = {"metric": [header for header in headers for _ in sweep.rows]} | columns
        for label in dict.fromkeys(label for row in values for label in row):
            columns[label] = [row.get(label, NONE) for row in values]
        yield Heading(f"{sweep.title}: {listed(headers)} by {sweep.axis_title}")
        yield Table.of(columns, ("metric",))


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
