"""The warnings that a cell gets while it is set up."""

from collections.abc import Iterator

from orchestrator.analysis.check import band, update_tolerance
from orchestrator.domain.fixture import Fixture, Training
from orchestrator.domain.host import Host
from orchestrator.domain.records import TuningResult
from orchestrator.domain.work import Case, Status


def _blunt_training(training: Training) -> str:
    return (
        f"rounding blunts this check: it covers {training.checked} of {training.tensors} tensors' "
        f"updates, within {update_tolerance(training):.0%}; confirm the path in fp32, at a batch "
        "of 4 or more"
    )


def of_case(case: Case, fixture: Fixture, host: Host) -> Iterator[str]:
    allowed = band(fixture, case)
    if not allowed.sharp:
        yield (
            _blunt_training(fixture.training)
            if fixture.training
            else f"with these weights and inputs, rounding to {case.precision} errs almost as "
            "much as a structural fault; confirm the path in fp32, or with other weights"
        )
    if allowed.admits_bf16:
        yield (
            "the output check cannot tell TF32 from bf16 in this case, so only the framework's "
            "own report shows that fp32 ran; --precision fp32-strict has a check that can"
        )
    if (case.precision, case.device) == ("int8", "cpu") and "int8" not in host.cpu_precisions:
        yield (
            "this processor has no int8 dot products (VNNI), so int8 gains less, and some "
            "engines keep one operand to 7 bits"
        )


def of_race(race: TuningResult) -> Iterator[str]:
    when = " in an earlier result (a larger --tune-budget races again)" if race.cached else ""
    for each in race.entrants:
        if each.status not in (None, Status.OK, Status.UNSUPPORTED):
            yield f"the candidate {each.path} was dropped{when}: {each.reason}"
    if race.untried:
        yield (
            f"best did not try {', '.join(race.untried)}; a larger --tune-budget may find a "
            "faster path"
        )
