"""The metrics that any timed run has, and a cell's statistics of any metric."""

from collections.abc import Sequence
from functools import partial
from statistics import median, stdev

from orchestrator.analysis import passes, statistics
from orchestrator.analysis.readings import spent
from orchestrator.domain.metric import Metric
from orchestrator.domain.run import Run
from orchestrator.domain.summary import CellSummary, MetricSummary
from orchestrator.domain.work import Case


class ThroughputMetric(Metric):
    """Stored in samples a second, and shown in the model's usual unit, such as tokens a second."""

    def shown_unit(self, cell: CellSummary) -> str:
        return f"{cell.unit}/s"

    def shown_scale(self, cell: CellSummary) -> float:
        if cell.units_per_s and cell.throughput.median:
            return cell.units_per_s / cell.throughput.median
        return 1


def _samples_per_s(run: Run, case: Case) -> float:
    return case.batch / passes.pass_time(run)


def _batch_ms(run: Run, case: Case) -> float:
    # By Little's law, a pass's latency is the number of passes in flight times the interval between
    # completed passes.
    return 1000 * case.instances * run.in_flight * passes.pass_time(run)


def _joules_per_sample(source: str, run: Run, case: Case) -> float | None:
    per_sample, _, _ = spent([run], source, case)
    return per_sample[0] if per_sample else None


THROUGHPUT = ThroughputMetric("throughput", "throughput", "samples/s", True, _samples_per_s)
BATCH_TIME = Metric("batch_time", "batch time", "ms", False, _batch_ms)
GPU_ENERGY = Metric(
    "gpu_energy", "GPU energy", "J/sample", False, partial(_joules_per_sample, "gpu")
)
CPU_ENERGY = Metric(
    "cpu_energy", "CPU energy", "J/sample", False, partial(_joules_per_sample, "cpu")
)
# For a task whose work is to repeat one pass as fast as possible.
PASS_METRICS = (THROUGHPUT, BATCH_TIME, GPU_ENERGY, CPU_ENERGY)


def summarize_metric(metric: Metric, runs: Sequence[Run], case: Case) -> MetricSummary | None:
    """A metric's statistics over the runs that measured it, or None if no run did."""
    values = [value for run in runs if (value := metric.value(run, case))]
    if not values:
        return None
    return MetricSummary(
        unit=metric.unit,
        more_is_better=metric.more_is_better,
        median=median(values),
        stdev=stdev(values) if len(values) > 1 else None,
        ci95=statistics.geometric_mean(values).interval(),
    )
