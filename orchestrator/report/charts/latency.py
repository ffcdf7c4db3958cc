"""The distribution of the times of single passes or tokens, for one case."""

from collections.abc import Iterator

from orchestrator.analysis.evidence import Detail
from orchestrator.analysis.statistics import percentile
from orchestrator.report.charts.specs import Axis, Chart, Curves, Point, Series, cut_remark
from orchestrator.report.figures import number
from orchestrator.report.task_report import report_of
from orchestrator.report.text import listed

_FEWEST_PASSES, _POINTS_ON_A_CURVE, _MOST_CURVES = 20, 200, 8
_MARKED = {50: "median", 99: "p99"}


def _why_left_out(detail: Detail) -> str | None:
    timings = report_of(detail.cell).timings
    by_run = [timings.of(run) for run in detail.timed]
    if not all(by_run):
        return "its passes were queued and timed together"
    if sum(map(len, by_run)) < _FEWEST_PASSES:
        return f"it has fewer than {_FEWEST_PASSES} timed {timings.plural}"
    return None


def _curve(detail: Detail, label: str, style: int) -> Series:
    timings = report_of(detail.cell).timings
    times = sorted(1000 * seconds for run in detail.timed for seconds in timings.of(run))
    steps = range(_POINTS_ON_A_CURVE + 1)
    ranks = sorted({(len(times) - 1) * step // _POINTS_ON_A_CURVE for step in steps})
    points = [Point(times[rank], 100 * (rank + 1) / len(times)) for rank in ranks]
    marked = {share: time for share in _MARKED if (time := percentile(times, share))}
    values = ", ".join(f"{_MARKED[share]} {number(time)} ms" for share, time in marked.items())
    marks = [Point(time, share) for share, time in marked.items()]
    return Series(f"{label}: {values}", points, style, marks)


def latency_chart(
    details: list[Detail], labels: dict[str, str], styles: dict[str, int], subject: str
) -> Iterator[Chart]:
    """`labels` and `styles` are by cell id. There is no chart if no cell has a curve."""
    curves, left_out = [], {}
    for detail in (detail for detail in details if detail.timed):
        label = labels[detail.cell.id]
        if reason := _why_left_out(detail):
            left_out[label] = reason
        else:
            curves.append(_curve(detail, label, styles[detail.cell.id]))
    if not curves:
        return
    timings = report_of(details[0].cell).timings
    caption = "Further left is faster, and steeper is steadier."
    caption += f" A curve pools the {timings.plural} of all runs."
    if any(len(curve.marks) < len(_MARKED) for curve in curves):
        caption += f" A p99 is marked only where there are 200 {timings.plural}."
    for label, reason in left_out.items():
        caption += f" {label} is left out, because {reason}."
    if left_out:
        subject += f"; without {listed(list(left_out))}"
    ticks: dict[float, str] = {0: "0", 25: "25", 50: "median", 75: "75", 99: "p99"}
    x = Axis(f"ms for one {timings.singular}", log=True)
    y = Axis(f"% of {timings.plural}", ticks=ticks)
    caption += cut_remark(_MOST_CURVES, len(curves))
    plot = Curves(x, y, curves[:_MOST_CURVES])
    yield Chart("latency", "Latency distribution", subject, caption, plot)
