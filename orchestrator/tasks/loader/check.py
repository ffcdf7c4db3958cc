"""A loader's batch must show the same photos as the reference's."""

from orchestrator.analysis.check import WholeOutputCheck
from orchestrator.analysis.tolerances import ErrorBand
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.work import Case

# Decoders and resamplers differ by about a level in 255, while another photo errs by tenths.
_DECODING_TOLERANCE = 0.03


class LoaderCheck(WholeOutputCheck):
    def band(self, fixture: Fixture, case: Case) -> ErrorBand:
        return ErrorBand(tolerance=_DECODING_TOLERANCE, least=0, sharp=True)

    def expected_threads(self, case: Case, threads: int) -> tuple[str, int]:
        return "number of workers", case.workers or 0


CHECK = LoaderCheck()
