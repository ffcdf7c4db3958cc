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
    """A command's parameters are named as the options that they set, and read from here."""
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
    """The `whereabouts` of the result's files go to stderr first, so that the answer comes last."""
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
    """With --json, stderr is where a person reads why a gate tripped, or could not tell."""
    from orchestrator.report.gate_section import gate_lines

    for line in gate_lines(gate) if gate and gate.outcome != "passed" else ():
        progress.say(line)


def print_findings(findings: list["Finding"]) -> None:
    for finding in findings:
        print(printable(f"{finding.state:<8}{finding.subject}: {finding.detail}"))
        if finding.fix:
            print(f"{'':<8}fix: {finding.fix}")
    raise typer.Exit(int(any(finding.state == "problem" for finding in findings)))


def conclude(finished: "Finished", as_json: bool, verbose: bool = False) -> None:
    whereabouts = []
    if finished.summary.resumable and not finished.folder.merge():
        whereabouts.append(
            f"To go on: orchestrate run --resume {shlex.quote(str(finished.folder))}"
        )
    if (page := (finished.copy or finished.folder).path / "report.html").exists():
        whereabouts.append(f"The page is {finished.copy or finished.folder}/{page.name}")
    whereabouts.append(f"Saved in {finished.folder}")
    print_summary(finished.summary, as_json, verbose, whereabouts)
    raise typer.Exit(finished.exit_code)
