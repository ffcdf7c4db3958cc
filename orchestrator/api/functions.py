"""`orchestrator.run`, `orchestrator.dry_run` and `orchestrator.compare`."""

from os import PathLike
from typing import Unpack

from orchestrator.api import operations
from orchestrator.api.argument_types import CompareArguments, RunArguments
from orchestrator.api.arguments import (
    COMPARE_OPTIONS,
    RUN_OPTIONS,
    as_flags,
    as_text,
    taking_options,
)
from orchestrator.api.errors import Interrupted, explaining_system_errors
from orchestrator.api.progress import ProgressCallback, RecordedProgress
from orchestrator.api.results import ComparisonResult, DryRun
from orchestrator.app.benchmark.run import INTERRUPTED
from orchestrator.app.configure.settings import report_options
from orchestrator.app.results.compare import page_folder_of
from orchestrator.app.results.loading import Result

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
