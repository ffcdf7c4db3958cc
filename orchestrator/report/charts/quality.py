"""The chart of speed against quality."""

from collections.abc import Iterator

from orchestrator.domain.summary import CellSummary, Summary
from orchestrator.report.cases import by_case
from orchestrator.report.charts.across_cases import MOST_SCATTERED, scattered
from orchestrator.report.charts.specs import Axis, Chart, Curves, Point, cut_remark
from orchestrator.report.figures import percent
from orchestrator.report.labels import metric_of, shown_median, speed_header
from orchestrator.report.quality_section import axis_title
from orchestrator.report.ranking_section import rankings


def _point(cell: CellSummary, chosen: set[str]) -> Point:
    assert cell.quality
    interval = cell.quality.ci95 and (100 * cell.quality.ci95[0], 100 * cell.quality.ci95[1])
    note = "fastest that is good enough" if cell.id in chosen else None
    return Point(shown_median(cell) or 0, 100 * cell.quality.value, interval, note)


def quality_charts(summary: Summary, styles: dict[str, int] | None = None) -> Iterator[Chart]:
    """`styles` is by contender. Without it, they are numbered in the summary's order."""
    contenders = dict.fromkeys(cell.contender for cell in summary.cells)
    styles = styles or {name: index for index, name in enumerate(contenders)}
    least = summary.min_quality
    goals = by_case(summary.choices, lambda choice: choice.goal)
    chosen = {choice.among[0] for choice in goals["meets_quality"] if choice.among}
    for title, ranked in rankings(summary).items():
        measured = [cell for cell in ranked if cell.quality]
        if len(cells := measured[:MOST_SCATTERED]) < 2:
            continue
        series = scattered(cells, [_point(cell, chosen) for cell in cells], summary, styles)
        metric = metric_of(cells[0])
        side = "right" if metric.more_is_better else "left"
        caption = f"Up and to the {side} is better. Vertical lines are 95% intervals."
        if least:
            caption += f" The dashed line is --min-quality, {percent(least)}."
        caption += cut_remark(MOST_SCATTERED, len(measured))
        x, y = Axis(speed_header(cells[0])), Axis(f"{axis_title(cells)}, %", from_zero=False)
        plot = Curves(x, y, series, joined=False, level=least and 100 * least)
        heading = f"{metric.heading} against quality"
        yield Chart("quality", heading, title, caption, plot)
