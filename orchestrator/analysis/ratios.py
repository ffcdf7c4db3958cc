"""One cell over another: contenders on a case, and one contender across cases."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from orchestrator.analysis import statistics
from orchestrator.analysis.measured import Measured
from orchestrator.domain.summary import Gain, Ratio
from orchestrator.domain.work import Case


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


def _fed(case: Case) -> tuple[object, ...]:
    return case.model, case.image_size, case.batch


def gains(measured: Sequence[Measured], margin: float) -> Iterator[Gain]:
    """Each other precision over fp32, each GPU over the CPU and over the first GPU, inputs from
    the host over resident ones, and a loader over the model that it is to feed. Only a GPU and the
    CPU are compared across parts."""
    first_gpu = next((each.case.device for each in measured if each.case.device != "cpu"), "cuda")
    found, models = defaultdict(list), defaultdict(list)
    for each in measured:
        found[each.who, each.case].append(each)
        if each.case.task in ("inference", "training"):
            models[each.who, each.cell.part, _fed(each.case)].append(each)

    def alike(a: Measured, **changes: str) -> list[Measured]:
        case = a.case.but(**changes)
        return [b for b in found[a.who, case] if b.fixture == a.fixture and case != a.case]

    for a in measured:
        baselines = {
            "precision": alike(a, precision="fp32"),
            # A CPU seldom has the GPU's lower precisions.
            "device": alike(a, device="cpu") or alike(a, device="cpu", precision="fp32"),
            "gpu": alike(a, device=first_gpu) * (a.case.device != "cpu"),
            "inputs": alike(a, inputs="resident"),
            "loader": models[a.who, a.cell.part, _fed(a.case)] * (a.case.task == "loader"),
        }
        for across, others in baselines.items():
            for b in others:
                wanted = (
                    a.case.device != "cpu" if across == "device" else a.cell.part == b.cell.part
                )
                if wanted and (ratio := between(a, b, margin)):
                    yield Gain.model_validate(dict(ratio) | {"across": across})
