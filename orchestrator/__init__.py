"""Fairlap: which framework is fastest for this model on this machine?

`run`, `dry_run`, `compare`, `export` and `explain` do what the commands do, and `load` opens a
stored result. docs/python.md describes them.
"""

from os import PathLike
from typing import TYPE_CHECKING

from orchestrator import released_names
from orchestrator.domain.errors import FairlapError, UnansweredError, UsageError
from orchestrator.domain.version import __version__ as __version__

__all__ = [
    "ComparisonResult",
    "DryRun",
    "ExplainResult",
    "ExportResult",
    "FairlapError",
    "Interrupted",
    "ProgressEvent",
    "Result",
    "UnansweredError",
    "UsageError",
    "compare",
    "dry_run",
    "explain",
    "export",
    "load",
    "run",
]

if TYPE_CHECKING:
    from orchestrator.api.errors import Interrupted
    from orchestrator.api.functions import compare, dry_run, explain, export, run
    from orchestrator.api.progress import ProgressEvent
    from orchestrator.api.results import ComparisonResult, DryRun, ExplainResult, ExportResult
    from orchestrator.app.results.loading import Result
else:
    # These are imported on first use. Compose's start script imports this package before any
    # library is installed, and every command would wait for them.
    __getattr__ = released_names.moved_from(
        __name__,
        Interrupted="api.errors",
        compare="api.functions",
        dry_run="api.functions",
        explain="api.functions",
        export="api.functions",
        run="api.functions",
        ProgressEvent="api.progress",
        ComparisonResult="api.results",
        DryRun="api.results",
        ExplainResult="api.results",
        ExportResult="api.results",
        Result="app.results.loading",
    )

released_names.install()


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load(
    result: "Result | str | PathLike[str]", results_dir: str | PathLike[str] | None = "results"
) -> "Result":
    """Opens a result by its folder, by its id under `results_dir`, or as `latest`.

    Nothing is written. Raises FairlapError if the result is missing, damaged or of a newer format.
    """
    from orchestrator.api import loading

    return loading.load(result, results_dir)
