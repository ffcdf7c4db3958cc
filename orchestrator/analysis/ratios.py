"""Ratios between cells: of two contenders on one case, and of one contender on two cases."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from orchestrator.analysis import statistics
from orchestrator.analysis.measured import Measured
from orchestrator.domain.registry import task_named
from orchestrator.domain.summary import Gain, MetricRatio, Ratio


def between(a: Measured, b: Measured, margin: float) -> Ratio | None:
    if (estimate := a.over(b)) is None:
        return None
    paired, quick, interval = a.ran_beside(b), a.quick or b.quick, estimate.interval()
    verdict = statistics.verdict(None if quick else interval, margin)
    is_open = paired and verdict == "inconclusive" and not quick
    return Ratio(
        a=a.cell.id,
        b=b.cell.id,
        ratio=estimate.value,
        ci95=interval,
        ratio_of_medians=median(a.speeds.values()) / median(b.speeds.values()),
        verdict=verdict,
        rounds=int(estimate.freedom) + 1 if paired else None,
        rounds_needed=statistics.rounds_needed(estimate, margin) if is_open else None,
        paired=paired,
    )


def by_every_metric(a: Measured, b: Measured, margin: float) -> Iterator[MetricRatio]:
    for metric in a.scores:
        if ratio := between(a.judged_by(metric), b.judged_by(metric), margin):
            yield MetricRatio(**dict(ratio), metric=metric)


def deciding(ratios: Sequence[MetricRatio], measured: Sequence[Measured]) -> list[Ratio]:
    """The ratios that are of their cells' deciding metric."""
    metrics = {cell.cell.id: cell.cell.metric for cell in measured}
    return [Ratio(**dict(ratio)) for ratio in ratios if ratio.metric == metrics[ratio.a]]


def _batch_of_images(cell: Measured) -> tuple[object, ...]:
    """A key that is equal for a loader's cell and the cell of the model that it would feed."""
    return cell.who, cell.cell.part, cell.case.model, cell.case.image_size, cell.case.batch


def gains(measured: Sequence[Measured], margin: float) -> Iterator[Gain]:
    """Compares each contender with itself in other cases.

    The ratios are: each other precision over fp32, each GPU over the CPU and over the first GPU,
    inputs from the host over resident ones, and a loader over the model that it would feed. Only a
    GPU and the CPU are compared across the parts of a merged result.
    """
    first_gpu = next((cell.case.device for cell in measured if cell.case.device != "cpu"), "cuda")
    by_contender_and_case, models_by_input = defaultdict(list), defaultdict(list)
    for cell in measured:
        by_contender_and_case[cell.who, cell.case].append(cell)
        if task_named(cell.case.task).runs_model:
            models_by_input[_batch_of_images(cell), cell.cell.metric].append(cell)

    def alike(cell: Measured, **changes: str) -> list[Measured]:
        if (case := cell.case.but(**changes)) == cell.case:
            return []
        others = by_contender_and_case[cell.who, case]
        return [other for other in others if other.fixture == cell.fixture]

    for cell in measured:
        baselines = {"precision": alike(cell, precision="fp32")}
        if cell.case.device != "cpu":
            # A CPU seldom has the GPU's lower precisions.
            on_cpu = alike(cell, device="cpu") or alike(cell, device="cpu", precision="fp32")
            baselines |= {"device": on_cpu, "gpu": alike(cell, device=first_gpu)}
        baselines["inputs"] = alike(cell, inputs="resident")
        if task_named(cell.case.task).feeds_model:
            baselines["loader"] = models_by_input[_batch_of_images(cell), cell.cell.metric]
        for across, others in baselines.items():
            for other in others:
                is_wanted = across == "device" or cell.cell.part == other.cell.part
                if is_wanted and (ratio := between(cell, other, margin)):
                    yield Gain.model_validate(dict(ratio) | {"across": across})
