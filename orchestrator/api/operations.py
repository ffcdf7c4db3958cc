"""What `run` and `compare` do, for the command line and the Python functions alike.

`flags` holds the options that were given, by field name and as typed. Each function imports its
work late, so that bad input is refused without a wait.
"""

from typing import TYPE_CHECKING, Any

from orchestrator.domain.errors import UnansweredError, UsageError
from orchestrator.domain.progress import Progress

if TYPE_CHECKING:
    from orchestrator.app.benchmark.planning import Planned
    from orchestrator.app.results.reports import Finished
    from orchestrator.domain.comparison import Comparison

Flags = dict[str, Any]


def check_resume_is_alone(resume: str | None, repeat: str | None, dry_run: bool = False) -> None:
    if resume is not None and (repeat or dry_run):
        raise UsageError("--resume goes with neither --from nor --dry-run. Keep one.")


def run(
    flags: Flags, suite: str | None, repeat: str | None, resume: str | None, progress: Progress
) -> "Finished":
    """Measures and stores a result. `repeat` is the value of --from."""
    from orchestrator.app.configure.request import read, resuming

    check_resume_is_alone(resume, repeat)
    if resume is None:
        request, folder = read(flags, suite, repeat), None
    else:
        request, folder = resuming(flags, suite, resume)

    from orchestrator.app.benchmark import notices

    notices.of_options(request.options, progress)
    if request.options.slurm:
        from orchestrator.app.slurm import cluster

        if folder:
            return cluster.go_on(request, folder, progress)
        return cluster.start(request, progress)

    from orchestrator.app.benchmark.resume import resume as measure_the_rest
    from orchestrator.app.benchmark.run import run as measure

    return measure_the_rest(request, folder, progress) if folder else measure(request, progress)


def dry_run(flags: Flags, suite: str | None, repeat: str | None, progress: Progress) -> "Planned":
    from orchestrator.app.configure.request import read

    request = read(flags, suite, repeat)

    from orchestrator.app.benchmark import estimate

    return estimate.dry_run(request, progress)


def compare(
    old: str, new: str, flags: Flags, drift: str | None, out: str | None, progress: Progress
) -> tuple["Comparison", int]:
    """Compares two results and writes their page. Gives the comparison and the exit code."""
    from orchestrator.domain.options import parse_flags

    strict = parse_flags(flags).get("strict", False)
    if strict and "fail_slower" not in flags:
        raise UsageError("--strict makes a gate fail where it is undecided. Add --fail-slower.")

    from orchestrator.app.results.compare import compare as compare_results

    comparison = compare_results(old, new, flags, drift, out, progress)
    outcome = comparison.gate.outcome if comparison.gate else None
    if strict and outcome == "undecided":
        return comparison, UnansweredError.exit_code
    return comparison, 1 if outcome == "tripped" else 0
