"""A cell's metric as a bar."""

from orchestrator.analysis.evidence import Detail
from orchestrator.domain.metric import Metric
from orchestrator.report.charts.specs import Row
from orchestrator.report.figures import with_span
from orchestrator.report.labels import shown_interval, shown_median, shown_run_value
from orchestrator.report.text import listed

_MOST_DOTS = 30


def bar(detail: Detail, label: str, style: int) -> Row:
    cell = detail.cell
    median, interval = shown_median(cell), shown_interval(cell)
    if not median:
        return Row(label, cell.status.value)
    shown = with_span(median, interval)
    values = (shown_run_value(cell, run) for run in detail.timed[:_MOST_DOTS])
    return Row(label, shown, median, interval, list(filter(None, values)), style)


def how_to_read_bars(metric: Metric, rows: list[Row]) -> str:
    marks = ["A bar is the median"]
    if any(row.dots for row in rows):
        marks.append("a dot is one run")
    if any(row.interval for row in rows):
        marks.append("a line is the 95% interval")
    return f"{'Longer' if metric.more_is_better else 'Shorter'} is better. {listed(marks)}."
