"""The commands that work on stored results."""

from typing import Annotated

import typer

from orchestrator.api import operations
from orchestrator.cli import flags as f
from orchestrator.cli.console import conclude, given, print_summary, progress, warn_of
from orchestrator.domain.errors import UnansweredError, UsageError


def report(
    context: typer.Context,
    result: Annotated[str | None, typer.Argument(help="A result's folder, or `latest`.")] = None,
    history: f.History = False,
    anonymize: f.Anonymize = None,
    charts: f.Charts = None,
    latency_budget: f.LatencyBudget = None,
    price: f.Price = None,
    out: f.Out = None,
    results_dir: f.ResultsDir = None,
    as_json: f.Json = False,
    verbose: f.Verbose = False,
) -> None:
    """Show a result, and write its summary and reports again from its raw runs."""
    if history and (price or latency_budget):
        raise UsageError(
            "--history plots only the main figure of each cell. Leave --price and "
            "--latency-budget out."
        )
    if history:
        from orchestrator.app.results.history import across_time
        from orchestrator.report import terminal

        series = across_time(result, given(context), out, progress)
        print(series.model_dump_json(indent=1) if as_json else terminal.render_history(series))
        return
    if result is None:
        raise UsageError("name a result, as in `orchestrate report latest`, or add --history.")
    if out:
        raise UsageError(
            "--out is for --history: a result's reports are in its folder. Leave it out."
        )
    from orchestrator.app.results import reports

    summary, folder = reports.refresh(result, given(context), progress)
    print_summary(
        summary, as_json, verbose, [f"The page is {folder}/report.html"] if folder else []
    )
    if anonymize and not folder:
        raise typer.Exit(1)


def merge(
    context: typer.Context,
    results: Annotated[list[str], typer.Argument(help="Two or more results, from any machines.")],
    latency_budget: f.LatencyBudget = None,
    price: f.Price = None,
    anonymize: f.Anonymize = None,
    charts: f.Charts = None,
    results_dir: f.ResultsDir = None,
    as_json: f.Json = False,
    verbose: f.Verbose = False,
) -> None:
    """Join results into a new one, in which each figure keeps the machine that it came from."""
    from orchestrator.app.results import merge as work

    conclude(work.merge(results, given(context), progress), as_json, verbose)


def compare(
    context: typer.Context,
    old: Annotated[str, typer.Argument(help="The old result: a folder, an id, or `latest`.")],
    new: Annotated[str, typer.Argument(help="The new result, which is judged.")],
    fail_slower: f.FailSlower = None,
    margin: f.Margin = None,
    drift: f.Drift = None,
    anonymize: f.Anonymize = None,
    charts: f.Charts = None,
    out: f.Out = None,
    results_dir: f.ResultsDir = None,
    as_json: f.Json = False,
    strict: f.Strict = None,
    metric: f.Metric = None,
) -> None:
    """Hold a new result against an old one. For each contender on each piece of work, show the
    ratio of the two figures, and then list everything else that differs between the results."""
    comparison, exit_code = operations.compare(old, new, given(context), drift, out, progress)
    if as_json:
        print(comparison.model_dump_json(indent=1))
        warn_of(comparison.gate)
    else:
        from orchestrator.report import terminal

        print(terminal.render_comparison(comparison))
    if exit_code == UnansweredError.exit_code:
        raise UnansweredError("the gate is undecided, which --strict counts as a failure.")
    raise typer.Exit(exit_code)


def import_(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="The JSON of OpenNN's ResNet-50 inference runner.")],
    charts: f.Charts = None,
    results_dir: f.ResultsDir = None,
    as_json: f.Json = False,
    verbose: f.Verbose = False,
) -> None:
    """Store another program's figures as a result, marked as unchecked."""
    from orchestrator.app.results.importing import import_file

    conclude(import_file(file, given(context), progress), as_json, verbose)
