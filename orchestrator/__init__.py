"""Fairlap: which framework is fastest for this model on this machine?"""

from os import PathLike, fspath
from typing import TYPE_CHECKING

from orchestrator import released_names
from orchestrator.domain.errors import FairlapError

if TYPE_CHECKING:
    from orchestrator.app.results.loading import Result

__all__ = ["FairlapError", "load"]
__version__ = "0.1.0"

released_names.install()


def load(result: str | PathLike[str], results_dir: str | PathLike[str] = "results") -> "Result":
    """A result's folder, the id of one under `results_dir`, or `latest`. Nothing is written.

    Raises FairlapError for one that is missing, damaged or of a newer format.
    """
    # Here, since every command imports this package, and pandas takes long to.
    from orchestrator.app.results.loading import Result
    from orchestrator.store.results import ResultFolder

    return Result(ResultFolder.find(fspath(result), fspath(results_dir)))
