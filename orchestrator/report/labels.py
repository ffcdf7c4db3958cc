"""What a report calls cells and their machines, and how it shows the metric that decides.

The functions named `speed` serve any metric: a throughput, a time, or anything else.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from orchestrator.domain.metric import Metric
from orchestrator.domain.registry import task_named
from orchestrator.domain.run import Run
from orchestrator.domain.summary import CellSummary, Interval, Summary
from orchestrator.domain.work import Case, Status
from orchestrator.report.figures import number

# The column header for each kind of gain that stands in a case's own table.
ACROSS = {"precision": "over fp32", "inputs": "over resident", "gpu": "over the first GPU"}
_TIME_UNITS = ("ns", "us", "µs", "ms", "s", "min", "h")


@dataclass(frozen=True)
class Comparatives:
    """The words in which a sentence compares contenders."""

    good: str
    better: str
    best: str
    worse: str

    def verdict(self, verdict: str) -> str:
        """Stored verdicts say "faster" and "slower", whatever the metric."""
        return {"faster": self.better, "slower": self.worse}.get(verdict, verdict)


_OF_SPEED = Comparatives("fast", "faster", "fastest", "slower")
_OF_ANY_METRIC = Comparatives("good", "better", "best", "worse")


def metric_of(case: Case) -> Metric:
    """The metric that this case's ratios, verdicts and gates are about."""
    return task_named(case.task).metric


def _is_rate(metric: Metric) -> bool:
    return metric.unit.endswith("/s")


def _is_speed(metric: Metric) -> bool:
    if metric.more_is_better:
        return _is_rate(metric)
    return metric.unit.partition("/")[0] in _TIME_UNITS


def comparatives(cases: Iterable[Case]) -> Comparatives:
    """A contender is "faster" in a rate or a time, and "better" in a metric such as energy."""
    return _OF_SPEED if all(_is_speed(metric_of(case)) for case in cases) else _OF_ANY_METRIC


def labelled(cells: list[CellSummary]) -> dict[str, str]:
    """Give each of one case's cells a label, by its id. A contender named twice is numbered."""
    totals = Counter(cell.contender for cell in cells)
    seen: Counter[str] = Counter()
    labels = {}
    for cell in cells:
        name = cell.contender
        seen[name] += 1
        labels[cell.id] = f"{name} ({seen[name]})" if totals[name] > 1 else name
    return labels


def place(cell: CellSummary, summary: Summary) -> str:
    """Name the cell's hardware. It is empty for the CPU of a result that has one machine."""
    host = summary.host_of(cell)
    gpu = host.gpu_name(cell)
    if len(host.gpus) > 1 and cell.gpu_uuid:
        gpu += f", {cell.gpu_uuid[:12]}"
    return f"{gpu or host.cpu}, part {cell.part}" if cell.part else gpu


def heading(cell: CellSummary, summary: Summary, case: Case | None = None) -> str:
    hardware = place(cell, summary)
    return f"{case or cell.case} ({hardware})" if hardware else str(case or cell.case)


def speed_header(cell: CellSummary) -> str:
    """The header of the metric's column or axis. A rate such as images/s needs no other name."""
    metric = metric_of(cell)
    unit = metric.shown_unit(cell)
    return unit if _is_rate(metric) else f"{metric.title} {unit}"


def scale(cell: CellSummary) -> float:
    """The factor from the metric's stored unit to the unit that reports show."""
    return metric_of(cell).shown_scale(cell)


def score(cell: CellSummary) -> float:
    """The cell's median, turned so that more is better. It is 0 for a cell without one."""
    return metric_of(cell).score(cell.figure.median) if cell.figure.median else 0


def shown_median(cell: CellSummary) -> float | None:
    return cell.figure.median and scale(cell) * cell.figure.median


def shown_interval(cell: CellSummary) -> Interval | None:
    interval = cell.figure.ci95
    return interval and (scale(cell) * interval[0], scale(cell) * interval[1])


def shown_run_value(cell: CellSummary, run: Run) -> float | None:
    value = metric_of(cell).value(run, cell.case)
    return value and scale(cell) * value


def speed(cell: CellSummary) -> str:
    """The cell's median as a table shows it, or its status if it has none."""
    return number(shown_median(cell)) if cell.status == Status.OK else cell.status.value


def speed_in_words(cell: CellSummary) -> str:
    """The cell's median as a sentence gives it: "747 images/s", or "12 ms (first token)"."""
    metric = metric_of(cell)
    amount = f"{speed(cell)} {metric.shown_unit(cell)}"
    return amount if _is_rate(metric) else f"{amount} ({metric.title})"
