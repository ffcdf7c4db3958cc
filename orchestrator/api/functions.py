"""The functions of the package `orchestrator` that do what a command does."""

from os import PathLike
from typing import TYPE_CHECKING, Unpack

from orchestrator.api import operations
from orchestrator.api.argument_types import CompareArguments, RunArguments
from orchestrator.api.arguments import (
    CELL_OPTIONS,
    COMPARE_OPTIONS,
    RUN_OPTIONS,
    as_flags,
    as_text,
    taking_options,
)
from orchestrator.api.errors import Interrupted, explaining_system_errors
from orchestrator.api.progress import ProgressCallback, RecordedProgress
from orchestrator.api.results import ComparisonResult, DryRun, ExplainResult, ExportResult
from orchestrator.app.benchmark.run import INTERRUPTED
from orchestrator.app.configure.settings import report_options
from orchestrator.app.explain.command import explain as explain_cells
from orchestrator.app.export.command import export as export_cell
from orchestrator.app.results.compare import page_folder_of
from orchestrator.app.results.loading import Result

if TYPE_CHECKING:
    from orchestrator.api.argument_types import CellArguments

# A result, its folder, its id under `results_dir`, or "latest".
ResultName = Result | str | PathLike[str]


def _text(value: object) -> str:
    return as_text(value.path if isinstance(value, Result) else value)


def _text_if_given(value: object) -> str | None:
    return None if value is None else _text(value)


@taking_options(RUN_OPTIONS)
def run(
    *,
    suite: str | PathLike[str] | None = None,
    from_: ResultName | None = None,
    resume: ResultName | None = None,
    progress: ProgressCallback | bool | None = None,
    **options: Unpack[RunArguments],
) -> Result:
    """Measures contenders and stores a result, as `orchestrate run` does.

    Each flag is an argument of the same name, with underscores. It takes the flag's text or a
    Python value, and None leaves it at its default:

        result = orchestrator.run(frameworks=["pytorch", "openvino"], batch=[1, 32], runs=5)

    A contender that fails raises nothing, so check `result.succeeded`. `progress` is a function
    that gets each ProgressEvent, or True for the command's own progress on stderr.

    Raises UsageError for bad input, FairlapError if the machine prevents the run, and Interrupted,
    which carries the result so far, on Ctrl-C.
    """
    recorded = RecordedProgress(progress)
    try:
        with explaining_system_errors():
            finished = operations.run(
                as_flags(options, run),
                _text_if_given(suite),
                _text_if_given(from_),
                _text_if_given(resume),
                recorded,
            )
            result = Result(finished.folder, finished, recorded.messages)
    except KeyboardInterrupt as interruption:
        raise Interrupted from interruption
    if result.exit_code == INTERRUPTED:
        raise Interrupted(result)
    return result


@taking_options(RUN_OPTIONS)
def dry_run(
    *,
    suite: str | PathLike[str] | None = None,
    from_: ResultName | None = None,
    progress: ProgressCallback | bool | None = None,
    **options: Unpack[RunArguments],
) -> DryRun:
    """Says what `run` would do with these arguments. Nothing is built, downloaded or measured."""
    recorded = RecordedProgress(progress)
    with explaining_system_errors():
        planned = operations.dry_run(
            as_flags(options, dry_run), _text_if_given(suite), _text_if_given(from_), recorded
        )
    return DryRun(planned.plan, planned.setups, recorded.messages)


@taking_options(COMPARE_OPTIONS)
def compare(
    old: ResultName,
    new: ResultName,
    *,
    drift: float | str | None = None,
    out: str | PathLike[str] | None = None,
    progress: ProgressCallback | bool | None = None,
    **options: Unpack[CompareArguments],
) -> ComparisonResult:
    """Holds a new result against an old one and writes their page, as `orchestrate compare` does.

    A gate that trips raises nothing, so check `succeeded`:

        assert orchestrator.compare("baseline", result, fail_slower=0.05).succeeded
    """
    recorded = RecordedProgress(progress)
    with explaining_system_errors():
        flags, out_folder = as_flags(options, compare), _text_if_given(out)
        comparison, exit_code = operations.compare(
            _text(old), _text(new), flags, _text_if_given(drift), out_folder, recorded
        )
        folder = page_folder_of(comparison, out_folder, report_options(flags))
    return ComparisonResult(
        **dict(comparison), path=folder.path, exit_code=exit_code, messages=recorded.messages
    )


@taking_options(CELL_OPTIONS)
def export(
    result: ResultName = "latest",
    *,
    cell: str | list[str] | None = None,
    to: str | PathLike[str] | None = None,
    progress: ProgressCallback | bool | None = None,
    **options: Unpack["CellArguments"],
) -> ExportResult:
    """Writes a folder with which a cell runs without Fairlap, as `orchestrate export` does.

    The default cell is the winner. `cell` is a cell's id, or words that describe it:

        folder = orchestrator.export(result, cell=["openvino", "int8"], to="served").path
    """
    recorded = RecordedProgress(progress)
    with explaining_system_errors():
        flags = as_flags(options, export)
        record, folder = export_cell(
            _text(result), _text_if_given(cell), _text_if_given(to), flags, recorded
        )
    return ExportResult(**dict(record), path=folder, messages=recorded.messages)


@taking_options(CELL_OPTIONS)
def explain(
    result: ResultName = "latest",
    *,
    cell: str | list[str] | None = None,
    progress: ProgressCallback | bool | None = None,
    **options: Unpack["CellArguments"],
) -> ExplainResult:
    """Says where each wrong output of a result comes from, as `orchestrate explain` does."""
    recorded = RecordedProgress(progress)
    with explaining_system_errors():
        flags = as_flags(options, explain)
        explanations = explain_cells(_text(result), _text_if_given(cell), flags, recorded)
    return ExplainResult(**dict(explanations), messages=recorded.messages)
