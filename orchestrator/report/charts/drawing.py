"""From a chart's data to its SVG and its PNG."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from orchestrator.report.charts.canvas import (
    EDGE,
    INK,
    LINE,
    MUTED,
    PAPER,
    SETTINGS,
    SHADE,
    WIDTH,
    Canvas,
    fitted,
    look,
    mark,
)
from orchestrator.report.charts.specs import Chart, Curves, Point, Rows, Series, Strip

_ROW, _STRIP, _PLOT, _FOOT, _LEFT = 0.42, 0.62, 2.1, 0.42, 0.72
_LINE_LETTERS = 62
_MOST_MARKERS = 12


def _limits(values: Sequence[float], bounds: Sequence[float], log: bool) -> tuple[float, float]:
    """An interval of two wild runs leaves the plot, and does not squeeze the values into a line."""
    low, high = min(values), max(values)
    if not log:
        return 0, 1.06 * (min(max([high, *bounds]), 1.6 * high) or 1)
    low, high = max(min([low, *bounds]), low / 4), min(max([high, *bounds]), 4 * high)
    room = max(1.01, (high / low) ** 0.06)
    return low / room, high * room


def _rows(chart: Chart, plot: Rows) -> Canvas:
    rows, is_ratio = plot.rows, plot.margin is not None
    canvas = Canvas(chart.title, chart.subject, _ROW * len(rows) + _FOOT)
    axes = canvas.axes(EDGE + 0.04, 0, _ROW * len(rows))
    values = [row.value for row in rows if row.value]
    bounds = [each for row in rows for each in (*(row.interval or ()), *row.dots)]
    if plot.margin is not None:
        axes.set_xscale("log")
        values += [1 - plot.margin, 1 + plot.margin]
        axes.axvspan(*values[-2:], color=SHADE, linewidth=0)
        axes.axvline(1, color=MUTED, linewidth=1, linestyle="--")
    axes.set(
        xlim=_limits(values, bounds, is_ratio), ylim=(len(rows), 0), xlabel=plot.axis, yticks=[]
    )
    axes.spines["left"].set_visible(False)
    mark(axes.xaxis, is_ratio)
    # Or the line at 1 would run through the words.
    backing = {"bbox": {"facecolor": PAPER, "linewidth": 0, "pad": 0.8}} if is_ratio else {}
    for at, row in enumerate(rows):
        shown, y, own = fitted(row.shown, 36), at + 0.66, look(row.style)
        label = fitted(row.label, _LINE_LETTERS - len(shown))
        canvas.write(label, EDGE + 0.04, _ROW * (at + 0.24), **backing)
        canvas.write(
            shown, WIDTH - 2 * EDGE, _ROW * (at + 0.24), ha="right", color=MUTED, **backing
        )
        if row.value and not is_ratio:
            axes.barh(y, row.value, 0.38, color=own["color"])
        if row.interval:
            axes.plot(row.interval, (y, y), color=INK, linewidth=1.2, marker="|", markersize=7)
        if row.value and is_ratio:
            axes.plot(row.value, y, markersize=7, **own)
        if row.dots:
            dots = row.dots, [y] * len(row.dots), "o"
            axes.plot(*dots, color=PAPER, markeredgecolor=INK, markersize=3.5, markeredgewidth=0.6)
    return canvas


def _note(axes: Axes, point: Point, nth: int) -> None:
    axes.plot(point.x, point.y, "o", color=INK, markerfacecolor="none", markersize=12)
    is_right = point.x > sum(axes.get_xlim()) / 2
    axes.annotate(
        fitted(point.note or "", 34),
        (point.x, point.y),
        (-4 if is_right else 4, -16 - 10 * (nth % 3)),
        textcoords="offset points",
        ha="right" if is_right else "left",
        size=8,
        bbox={"facecolor": PAPER, "linewidth": 0, "pad": 0.8},
    )


def _series(axes: Axes, series: Series, joined: bool) -> None:
    own, points = look(series.style), series.points
    every = math.ceil(len(points) / _MOST_MARKERS) if joined else 1
    manner = {"markersize": 5, "markevery": every} if joined else {"markersize": 7, "linestyle": ""}
    axes.plot([p.x for p in points], [p.y for p in points], **own | manner)
    if spans := [(point.x, *point.interval) for point in points if point.interval]:
        xs, lows, highs = zip(*spans, strict=True)
        axes.vlines(xs, lows, highs, color=own["color"], linewidth=1)


def _key(canvas: Canvas, series: Series, joined: bool, x: float, y: float) -> None:
    xs, ys = zip(*(canvas.at(x + along, y) for along in (0, 0.18, 0.36)), strict=True)
    manner: dict[str, Any] = look(series.style) | ({} if joined else {"linestyle": ""})
    canvas.figure.add_artist(Line2D(xs, ys, markevery=[1], markersize=5, **manner))
    canvas.write(fitted(series.label, 58), x + 0.44, y)


def _curves(chart: Chart, plot: Curves) -> Canvas:
    columns = 2 if max(len(each.label) for each in plot.series) <= 24 else 1
    legend = LINE * math.ceil(len(plot.series) / columns) + 0.08
    canvas = Canvas(chart.title, chart.subject, _PLOT + _FOOT + legend)
    axes, points = canvas.axes(_LEFT, 0, _PLOT), [p for each in plot.series for p in each.points]
    xs, ys = [p.x for p in points], [p.y for p in points] + [plot.level or 0] * bool(plot.level)
    axes.set(
        xscale="log" if plot.x.log else "linear",
        yscale="log" if plot.y.log else "linear",
        xlim=_limits(xs, (), plot.x.log)
        if plot.x.log or not plot.x.ticks
        else (min(xs) - 0.4, max(xs) + 0.4),
        ylim=_limits(ys, [each for p in points for each in p.interval or ()], plot.y.log),
        xlabel=plot.x.label,
        ylabel=plot.y.label,
    )
    widest = max(map(len, (plot.x.ticks or {0: ""}).values()))
    mark(axes.xaxis, plot.x.log, 48 // (widest + 2) if widest else 5, plot.x.ticks)
    mark(axes.yaxis, plot.y.log)
    axes.grid(axis="y")
    if plot.level:
        axes.axhline(plot.level, color=MUTED, linewidth=1, linestyle="--")
    for at, series in enumerate(plot.series):
        _series(axes, series, plot.joined)
        x, y = EDGE + WIDTH / 2 * (at % columns), _PLOT + _FOOT + LINE * (at // columns + 0.8)
        _key(canvas, series, plot.joined, x, y)
    for nth, point in enumerate(point for point in points if point.note):
        _note(axes, point, nth)
    return canvas


def _strips(chart: Chart, strips: list[Strip]) -> Canvas:
    each = LINE + _STRIP + 0.26
    canvas = Canvas(chart.title, chart.subject, each * len(strips) + LINE)
    for at, strip in enumerate(strips):
        canvas.write(fitted(strip.label, 50) + ", ms a pass", _LEFT, each * at + LINE / 2)
        axes = canvas.axes(_LEFT, each * at + LINE, _STRIP)
        # A gap between two runs.
        xs, ys = zip(*(p for run in strip.runs for p in (*run, (math.nan, math.nan))), strict=True)
        usual = sorted(y for y in ys if not math.isnan(y))
        top = min(1.15 * usual[-1], 3 * usual[len(usual) // 2])
        axes.set(xlim=(0, strip.runs[-1][-1][0]), ylim=(0, top))
        axes.broken_barh(strip.warm_ups, (0, top), color=SHADE, linewidth=0)
        if strip.throttled:
            hatched = {"facecolor": "none", "edgecolor": MUTED, "hatch": "////", "linewidth": 0}
            axes.broken_barh(strip.throttled, (0, top), **hatched)  # type: ignore[arg-type]
        axes.plot(xs, ys, color=look(strip.style)["color"], linewidth=1)
        mark(axes.xaxis, False)
        mark(axes.yaxis, False, 3)
    key = "grey: warm-up" + "; hatched: throttled" * any(strip.throttled for strip in strips)
    canvas.write(f"seconds of computing ({key})", WIDTH / 2, each * len(strips) + 0.08, ha="center")
    return canvas


def draw(chart: Chart) -> tuple[str, bytes]:
    # The user's own matplotlibrc has no say.
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        # Only the PNG is short of letters that the font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        match plot := chart.plot:
            case Rows():
                canvas = _rows(chart, plot)
            case Curves():
                canvas = _curves(chart, plot)
            case _:
                canvas = _strips(chart, plot)
        return canvas.svg(), canvas.png()
