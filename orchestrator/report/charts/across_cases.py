"""The charts that span a result's cases: sweeps, crossovers, and what speed costs."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from orchestrator.domain.readings import Source
from orchestrator.domain.summary import CellSummary, Summary
from orchestrator.domain.work import Status
from orchestrator.report import sweeps_section as sweeps
from orchestrator.report.charts.specs import Axis, Chart, Curves, Point, Series
from orchestrator.report.labels import labelled, scale, speed_header

_MOST_SERIES = 12


def _speed(cell: CellSummary, x: float) -> Point:
    by, bounds = scale(cell), cell.throughput.ci95
    return Point(x, by * (cell.throughput.median or 0), bounds and (by * bounds[0], by * bounds[1]))


def _along(cells: list[CellSummary]) -> Axis:
    ticks = {float(sweeps.position(cell)): sweeps.position_name(cell) for cell in cells}
    is_wide = min(ticks) > 0 and max(ticks) / min(ticks) > 4
    # Many close values have no even spacing in common with a logarithmic axis.
    named = ticks if len(ticks) <= 12 or cells[0].transfer else None
    return Axis(sweeps.axis(cells[0]), is_wide, named and dict(sorted(named.items())))


def _chart(kind: str, title: str, subject: str, caption: str, plot: Curves) -> Chart:
    if (count := len(plot.series)) > _MOST_SERIES:
        caption += f" The first {_MOST_SERIES} of {count} are shown."
        del plot.series[_MOST_SERIES:]
    if any(point.interval for each in plot.series for point in each.points):
        caption += " Upright lines are 95% intervals."
    return Chart(kind, title, subject, caption, plot)


def sweep_charts(summary: Summary, styles: dict[str, int]) -> Iterator[Chart]:
    for title, rows in sweeps.swept(summary).items():
        lines: dict[str, list[CellSummary]] = defaultdict(list)
        for row in rows:
            for cell, label in zip(row, labelled(row).values(), strict=True):
                lines[label] += [cell] * (cell.status == Status.OK)
        if any(len(cells) > 1 for cells in lines.values()):
            series = [
                Series(label, [_speed(c, sweeps.position(c)) for c in cells], styles[label])
                for label, cells in lines.items()
                if cells
            ]
            x, y = _along([row[0] for row in rows]), Axis(speed_header(rows[0][0]))
            heading = f"Throughput by {x.label}"
            yield _chart("sweep", heading, title, "Higher is faster.", Curves(x, y, series))


def crossover_charts(summary: Summary, styles: dict[str, int]) -> Iterator[Chart]:
    cells = {cell.id: cell for cell in summary.cells}
    found: dict[str, tuple[list[Series], list[CellSummary]]] = defaultdict(lambda: ([], []))
    for crossover in (each for each in summary.crossovers if len(each.points) > 1):
        own = [cells[point.gain.a] for point in crossover.points]
        points = [Point(p.at, p.gain.ratio, p.gain.ci95) for p in crossover.points]
        series, seen = found[sweeps.title(own[0], summary)]
        series.append(Series(own[0].contender, points, styles[own[0].contender]))
        seen += own
    for title, (series, seen) in found.items():
        plot = Curves(_along(seen), Axis("GPU over CPU", log=True), series, level=1)
        caption = "Above the dashed line at 1, the GPU is faster."
        yield _chart("crossover", "Where the GPU overtakes", title, caption, plot)


def _millijoules(cell: CellSummary, source: Source) -> float | None:
    joules = cell.readings.energy[source].joules_per_sample if cell.readings else None
    return joules and 1000 * joules


def _of_gpu(cell: CellSummary) -> float | None:
    return None if cell.device == "cpu" else _millijoules(cell, "gpu")


def _of_machine(cell: CellSummary) -> float | None:
    """By its host's processors alone, a GPU's cell would look frugal."""
    host, board = _millijoules(cell, "cpu"), _of_gpu(cell)
    return host if cell.device == "cpu" else host and board and host + board


_PRICES: tuple[tuple[str, str, Callable[[CellSummary], float | None]], ...] = (
    ("energy", "GPU mJ a sample", _of_gpu),
    ("energy", "mJ a sample, of the processors and any GPU", _of_machine),
    ("cost", "cost of a million samples", lambda cell: cell.cost_per_million),
    ("output error", "relative L2 error", lambda cell: cell.output_error),
)


def _lines(cells: list[CellSummary]) -> dict[str, list[CellSummary]]:
    """Named by what tells them apart. The points of one line differ in their batch."""
    facts = [(c.device, c.precision, c.layout, c.part) for c in cells]
    varying = [len(set(column)) > 1 for column in zip(*facts, strict=True)]
    lines = defaultdict(list)
    for cell, own in zip(cells, facts, strict=True):
        told = (fact for fact, varies in zip(own, varying, strict=True) if varies and fact)
        lines[", ".join([cell.contender, *told])].append(cell)
    return lines


def trade_off_charts(summary: Summary, styles: dict[str, int]) -> Iterator[Chart]:
    works = defaultdict(list)
    for cell in summary.cells:
        if cell.status == Status.OK and cell.task in ("inference", "training"):
            works[cell.work].append(cell)
    for work, measured in works.items():
        for what, unit, price in _PRICES:
            if len(cells := [cell for cell in measured if price(cell)]) < 2:
                continue
            series = [
                Series(label, [_speed(c, price(c) or 0) for c in own], styles.get(label, at))
                for at, (label, own) in enumerate(_lines(cells).items())
            ]
            x, y = Axis(unit, log=what == "output error"), Axis(speed_header(cells[0]))
            caption = "Up and to the left is better."
            caption += " Each batch has a point." * any(len(each.points) > 1 for each in series)
            plot = Curves(x, y, series, joined=False)
            yield _chart(what.split()[-1], f"Speed against {what}", work, caption, plot)
