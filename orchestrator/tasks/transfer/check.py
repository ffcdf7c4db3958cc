"""A copy must be exact."""

from orchestrator.analysis.check import WholeOutputCheck
from orchestrator.analysis.tolerances import ErrorBand
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.work import Case


class TransferCheck(WholeOutputCheck):
    def arithmetic(self, case: Case) -> str:
        # Nothing is computed, so a GPU has no occasion to round to TF32.
        return "fp32"

    def band(self, fixture: Fixture, case: Case) -> ErrorBand:
        return ErrorBand(tolerance=0, least=0, sharp=True)


CHECK = TransferCheck()
