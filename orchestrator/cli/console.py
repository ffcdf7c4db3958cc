"""What the commands share: their flags on the way in, and their printing on the way out."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import typer

from orchestrator.report.progress import ConsoleProgress
from orchestrator.report.text import printable

if TYPE_CHECKING:
    from orchestrator.app.configure.request import Request
    from orchestrator.app.results.reports import Finished
    from orchestrator.app.upkeep.doctor import Finding
    from orchestrator.domain.summary import Gate, Summary

progress = ConsoleProgress()


def given(context: typer.Context) -> dict[str, Any]:
    """The options that the command line gave, as typed. Parameters have their options' names."""
    from orchestrator.domain.options import Options

    params = context.params
    return {
        name: params[name]
        for name in Options.model_fields
        if params.get(name) not in (None, (), [])
    }


def request(context: typer.Context) -> "Request":
    from orchestrator.app.configure.request import read

    return read(given(context), context.params.get("suite"), context.params.get("repeat"))


def print_summary(
    summary: "Summary", as_json: bool, verbose: bool = False, whereabouts: Sequence[str] = ()
) -> None:
    """`whereabouts` say where the files are. They go to stderr first, so the answer comes last."""
    from orchestrator.report import terminal

    if as_json:
        warn_of(summary.gate)
    for line in whereabouts:
        progress.say(line)
    if as_json:
        print(summary.model_dump_json(indent=1), flush=True)
    else:
        render = terminal.render if verbose else terminal.render_brief
        print(f"\n{render(summary)}", flush=True)


def warn_of(gate: "Gate | None") -> None:
    """Says on stderr why a gate tripped or is undecided. With --json, stdout cannot say it."""
    from orchestrator.report.gate_section import gate_lines

    if gate and gate.outcome != "passed":
        for line in gate_lines(gate):
            progress.say(line)


def print_findings(findings: list["Finding"]) -> None:
    for finding in findings:
        print(printable(f"{finding.state:<8}{finding.subject}: {finding.detail}"))
        if finding.fix:
            print(f"{'':<8}fix: {finding.fix}")
    raise typer.Exit(1 if any(finding.state == "problem" for finding in findings) else 0)


def conclude(finished: "Finished", as_json: bool, verbose: bool = False) -> None:
    """Prints a finished result, and ends the command with its exit code."""
    whereabouts = []
    if finished.summary.resumable and not finished.folder.merge():
        whereabouts.append(
            f"To go on: orchestrate run --resume {shlex.quote(str(finished.folder))}"
        )
    page_folder = finished.copy or finished.folder
    if (page_folder.path / "report.html").exists():
        whereabouts.append(f"The page is {page_folder}/report.html")
    whereabouts.append(f"Saved in {finished.folder}")
    print_summary(finished.summary, as_json, verbose, whereabouts)
    raise typer.Exit(finished.exit_code)
