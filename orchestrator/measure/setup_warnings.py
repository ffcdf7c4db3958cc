"""The warnings that a cell gets while it is set up."""

from collections.abc import Iterator

from orchestrator.analysis.check import check_for
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.host import Host
from orchestrator.domain.records import TuningResult
from orchestrator.domain.work import Case, Status


def of_case(case: Case, fixture: Fixture, host: Host) -> Iterator[str]:
    check = check_for(case)
    allowed = check.band(fixture, case)
    yield from fixture.notes
    if not allowed.sharp:
        yield check.weakness(fixture, case)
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
    when = " in an earlier result (a larger --tune-budget tunes again)" if race.cached else ""
    for candidate in race.entrants:
        if candidate.status not in (None, Status.OK, Status.UNSUPPORTED):
            yield f"the candidate {candidate.path} was dropped{when}: {candidate.reason}"
    if race.untried:
        yield (
            f"best did not try {', '.join(race.untried)}; a larger --tune-budget may find a "
            "faster path"
        )
