"""The charts of one case, as far as its data goes."""

import itertools
from collections.abc import Iterator

from orchestrator.analysis import passes
from orchestrator.analysis.evidence import Detail, Evidence
from orchestrator.domain.run import Run
from orchestrator.domain.summary import CellSummary, Ratio
from orchestrator.domain.work import Status
from orchestrator.report.cases import CaseGroup
from orchestrator.report.charts.specs import (
    Axis,
    Chart,
    Curves,
    Point,
    Row,
    Rows,
    Series,
    Span,
    Strip,
)
from orchestrator.report.figures import factor, number, percent
from orchestrator.report.labels import ACROSS, heading, labelled, scale, speed_header

_MOST_ROWS, _MOST_LINES, _MOST_POINTS, _MOST_DOTS = 24, 8, 1500, 30
# Beyond this many contenders, ratios are to the first alone.
_ALL_PAIRS = 4
_FEWEST_LATENCIES, _QUANTILES = 20, 200


def _thinned(points: list[Span], most: int) -> list[Span]:
    """Keeps the fastest and the slowest of each stretch, so that no spike is lost."""
    if (size := -(-2 * len(points) // max(2, most))) <= 2:
        return points
    stretches = (points[at : at + size] for at in range(0, len(points), size))
    ends = ({min(each, key=lambda p: p[1]), max(each, key=lambda p: p[1])} for each in stretches)
    return [point for pair in ends for point in sorted(pair)]


def _strip(label: str, runs: list[Run], style: int) -> Strip:
    strip, clock = Strip(label, [], [], [], style), 0.0
    for run in runs:
        strip.warm_ups.append((clock, sum(run.warmup_s)))
        points = []
        for seconds in run.warmup_s:
            points.append((clock := clock + seconds, 1000 * seconds))
        for turn, throttled in zip(run.turns, passes.throttled(run), strict=True):
            if throttled:
                strip.throttled.append((clock, sum(turn.seconds)))
            for seconds in turn.seconds:
                points.append((clock := clock + seconds, 1000 * seconds / turn.depth))
        strip.runs.append(_thinned(points, _MOST_POINTS // len(runs)))
    return strip


def _among(shown: int, count: int) -> str:
    return f" The first {shown} of {count} are shown." * (count > shown)


class CaseCharts:
    def __init__(self, group: CaseGroup, evidence: Evidence, styles: dict[str, int]) -> None:
        self._group = group
        self._summary = evidence.summary
        self._labels = labelled(group.cells)
        self._styles = {cell: styles[label] for cell, label in self._labels.items()}
        self._details = [evidence.details[cell.id] for cell in group.cells]
        self._subject = heading(group.cells[0], evidence.summary)
        self._subject += "; a quick run" * self._summary.quick
        self._subject += "; imported, unchecked" * (not group.cells[0].checked)

    def __iter__(self) -> Iterator[Chart]:
        if any(cell.status == Status.OK for cell in self._group.cells):
            yield self._throughput()
            yield from itertools.chain(
                self._ratios(), self._paths(), self._latency(), self._passes()
            )

    def _rows(self, kind: str, title: str, caption: str, plot: Rows) -> Chart:
        caption += _among(_MOST_ROWS, len(plot.rows))
        # Those without a figure give way first.
        rows = plot.rows if len(plot.rows) <= _MOST_ROWS else [r for r in plot.rows if r.value]
        return Chart(
            kind, title, self._subject, caption, Rows(plot.axis, rows[:_MOST_ROWS], plot.margin)
        )

    def _bar(self, detail: Detail) -> Row:
        cell, label = detail.cell, self._labels[detail.cell.id]
        if not cell.throughput.median:
            return Row(label, cell.status.value)
        by, bounds = scale(cell), cell.throughput.ci95
        interval = bounds and (by * bounds[0], by * bounds[1])
        shown = number(by * cell.throughput.median)
        shown += f" ({number(interval[0])}-{number(interval[1])})" if interval else ""
        dots = [by * cell.batch / passes.pass_time(run) for run in detail.timed[:_MOST_DOTS]]
        return Row(label, shown, by * cell.throughput.median, interval, dots, self._styles[cell.id])

    def _throughput(self) -> Chart:
        rows = [self._bar(detail) for detail in self._details]
        caption = "Longer is faster. A bar is the median"
        caption += ", a dot one run" * any(row.dots for row in rows)
        caption += ", and a line the 95% interval" * any(row.interval for row in rows)
        plot = Rows(speed_header(self._group.cells[0]), rows)
        return self._rows("throughput", "Throughput", caption + ".", plot)

    def _ratio(self, ratio: Ratio, label: str, inverse: bool) -> Row:
        value, bounds = ratio.ratio, ratio.ci95
        if inverse:
            value, bounds = 1 / value, bounds and (1 / bounds[1], 1 / bounds[0])
        style = self._styles[ratio.b if inverse else ratio.a]
        return Row(label, factor(value, bounds), value, bounds, style=style)

    def _against_one(self, kind: str, title: str, caption: str, rows: list[Row]) -> Chart:
        margin = self._summary.margin
        if any(row.interval for row in rows):
            caption += (
                " A 95% interval that crosses 1 shows no difference; one wholly in the grey band "
                f"is equivalent, within {percent(margin)}."
            )
        return self._rows(kind, title, caption, Rows("times as fast", rows, margin))

    def _ratios(self) -> Iterator[Chart]:
        ratios, labels = self._group.ratios, self._labels
        if len({ratio.b for ratio in ratios}) >= _ALL_PAIRS:
            ratios = [ratio for ratio in ratios if ratio.a == ratios[0].a]
        rows = [self._ratio(r, f"{labels[r.b]} / {labels[r.a]}", True) for r in ratios]
        rows += [
            self._ratio(gain, f"{labels[gain.a]} {ACROSS[gain.across]}", False)
            for gain in self._group.gains
            if gain.across in ACROSS
        ]
        if rows:
            yield self._against_one("ratios", "Ratios", "Right of 1, the first is faster.", rows)

    def _raced(self, detail: Detail) -> Iterator[Row]:
        cell, race = detail.cell, detail.setup.race
        seconds = {each.path: each.pass_s for each in race.entrants if each.pass_s} if race else {}
        if len(seconds) > 1:
            base = "stock" if "stock" in seconds else max(seconds, key=seconds.__getitem__)
            for path in (path for path in seconds if path != base):
                gain, won = seconds[base] / seconds[path], race and path == race.winner
                shown = ("winner, " if won else "") + factor(gain, None)
                label = f"{cell.framework}: {path} / {base}"
                yield Row(label, shown, gain, style=self._styles[cell.id])

    def _named_paths(self) -> Iterator[Row]:
        cells: dict[str, CellSummary] = {cell.id: cell for cell in self._group.cells}
        for ratio in self._group.ratios:
            a, b = cells[ratio.a], cells[ratio.b]
            is_one = (a.framework, a.version) == (b.framework, b.version)
            if is_one and (a.path == "stock") != (b.path == "stock"):
                other = b if a.path == "stock" else a
                label = f"{other.framework}: {other.path} / stock"
                yield self._ratio(ratio, label, other is b)

    def _paths(self) -> Iterator[Chart]:
        raced = [row for detail in self._details for row in self._raced(detail)]
        if rows := [*self._named_paths(), *raced]:
            caption = "Right of 1, the path is faster."
            if raced:
                caption += " Tuning times a candidate only briefly, so its rows have no interval."
            yield self._against_one("paths", "What each path gained", caption, rows)

    def _latency(self) -> Iterator[Chart]:
        series = []
        for detail in self._details:
            single = [passes.latencies(run) for run in detail.timed]
            ordered = sorted(itertools.chain(*single)) if all(single) else []
            if (count := len(ordered)) >= _FEWEST_LATENCIES:
                ranks = sorted({(count - 1) * n // _QUANTILES for n in range(_QUANTILES + 1)})
                points = [Point(1000 * ordered[at], 100 * (at + 1) / count) for at in ranks]
                cell = detail.cell.id
                series.append(Series(self._labels[cell], points, self._styles[cell]))
        if series:
            plot = Curves(
                Axis("ms a pass", log=True), Axis("% of passes within"), series[:_MOST_LINES]
            )
            caption = (
                "Further left is faster, and steeper is steadier. It pools all runs' timed passes."
            )
            caption += _among(_MOST_LINES, len(series))
            yield Chart("latency", "Latency distribution", self._subject, caption, plot)

    def _passes(self) -> Iterator[Chart]:
        if timed := [detail for detail in self._details if detail.timed]:
            strips = [
                _strip(self._labels[each.cell.id], each.timed, self._styles[each.cell.id])
                for each in timed[:_MOST_LINES]
            ]
            caption = "Each run is a fresh worker, and begins with a warm-up that is not counted."
            caption += _among(_MOST_LINES, len(timed))
            yield Chart("passes", "Passes over time", self._subject, caption, strips)
