"""The commands. Each imports its work when it runs, so that --help and completion stay quick."""

import json
import shlex
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator import __version__
from orchestrator.cli import flags as f
from orchestrator.domain.errors import UsageError
from orchestrator.report.progress import ConsoleProgress
from orchestrator.report.text import printable

if TYPE_CHECKING:
    from orchestrator.app.doctor import Finding
    from orchestrator.app.request import Request
    from orchestrator.domain.summary import Gate, Summary

app = typer.Typer(
    name="orchestrate",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
_progress = ConsoleProgress()


def _given(context: typer.Context) -> dict[str, Any]:
    """A command's parameters are named as the options that they set, and read from here."""
    from orchestrator.domain.options import Options

    params = context.params
    return {
        name: params[name]
        for name in Options.model_fields
        if params.get(name) not in (None, (), [])
    }


def _request(context: typer.Context) -> "Request":
    from orchestrator.app.request import read

    return read(_given(context), context.params.get("suite"), context.params.get("repeat"))


def _print_summary(summary: "Summary", as_json: bool) -> None:
    from orchestrator.report import terminal

    print(summary.model_dump_json(indent=1) if as_json else terminal.render(summary), flush=True)
    if as_json:
        _warn_of(summary.gate)


def _warn_of(gate: "Gate | None") -> None:
    """With --json, stderr is where a person reads why a gate tripped, or could not tell."""
    from orchestrator.report.gate_section import gate_lines

    for line in gate_lines(gate) if gate and gate.outcome != "passed" else ():
        _progress.say(line)


def _print_findings(findings: list["Finding"]) -> None:
    for finding in findings:
        print(printable(f"{finding.state:<8}{finding.subject}: {finding.detail}"))
        if finding.fix:
            print(f"{'':<8}fix: {finding.fix}")
    raise typer.Exit(int(any(finding.state == "problem" for finding in findings)))


def _version(asked: bool) -> None:
    if asked:
        print(f"fairlap {__version__}")
        raise typer.Exit


@app.callback()
def fairlap(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fairlap runs one model in several frameworks, checks that all computed the same thing,
    and says which is faster and how sure that is."""


@app.command()
def run(
    context: typer.Context,
    frameworks: f.Frameworks = None,
    contender_dir: f.ContenderDir = None,
    suite: f.Suite = None,
    repeat: f.From = None,
    resume: f.Resume = None,
    model: f.Model = None,
    image_size: f.ImageSize = None,
    sequence_length: f.SequenceLength = None,
    axes: f.Axes = None,
    task: f.Task = None,
    inputs: f.Inputs = None,
    matrix_size: f.MatrixSize = None,
    transfer_size: f.TransferSize = None,
    workers: f.Workers = None,
    scenario: f.Scenario = None,
    batch: f.Batch = None,
    precision: f.Precision = None,
    device: f.Device = None,
    dataset: f.Dataset = None,
    weights: f.Weights = None,
    seed: f.Seed = None,
    runs: f.Runs = None,
    until: f.Until = None,
    max_time: f.MaxTime = None,
    run_seconds: f.RunSeconds = None,
    threads: f.Threads = None,
    instances: f.Instances = None,
    cores_per_instance: f.CoresPerInstance = None,
    layout: f.Layout = None,
    schedule: f.Schedule = None,
    tune_budget: f.TuneBudget = None,
    timeout: f.Timeout = None,
    idle_timeout: f.IdleTimeout = None,
    margin: f.Margin = None,
    fail_slower: f.FailSlower = None,
    latency_budget: f.LatencyBudget = None,
    price: f.Price = None,
    epoch_samples: f.EpochSamples = None,
    monitor: f.Monitor = None,
    ceiling: f.Ceiling = None,
    profile: f.Profile = None,
    quick: f.Quick = None,
    runtime: f.Runtime = None,
    local: f.Local = None,
    python: f.Python = None,
    opennn: f.OpenNN = None,
    base_image: f.BaseImage = None,
    build_network: f.BuildNetwork = None,
    ca_bundle: f.CaBundle = None,
    proxy: f.Proxy = None,
    index_url: f.IndexUrl = None,
    results_dir: f.ResultsDir = None,
    dry_run: f.DryRun = False,
    as_json: f.Json = False,
) -> None:
    """Measure contenders, building what is missing."""
    if resume is not None and (repeat or dry_run):
        raise UsageError("--resume goes with neither --from nor --dry-run. Keep one.")
    if dry_run:
        from orchestrator.app import estimate
        from orchestrator.report import terminal

        planned = estimate.dry_run(_request(context), _progress)
        print(
            planned.plan.model_dump_json(indent=1)
            if as_json
            else terminal.render_plan(planned.plan, planned.setups)
        )
        return
    if resume is None:
        request = _request(context)
        from orchestrator.app import run as work

        finished = work.run(request, _progress)
    else:
        from orchestrator.app import resume as going_on
        from orchestrator.app.request import resuming

        finished = going_on.resume(*resuming(_given(context), suite, resume), _progress)
    _print_summary(finished.summary, as_json)
    if finished.summary.resumable:
        _progress.say(f"To go on: orchestrate run --resume {shlex.quote(str(finished.folder))}")
    _progress.say(f"Saved in {finished.folder}")
    raise typer.Exit(finished.exit_code)


@app.command()
def build(
    context: typer.Context,
    frameworks: f.Frameworks = None,
    contender_dir: f.ContenderDir = None,
    device: f.Device = None,
    runtime: f.Runtime = None,
    local: f.Local = None,
    opennn: f.OpenNN = None,
    base_image: f.BaseImage = None,
    build_network: f.BuildNetwork = None,
    ca_bundle: f.CaBundle = None,
    proxy: f.Proxy = None,
    index_url: f.IndexUrl = None,
) -> None:
    """Build images or local environments ahead of a run."""
    from orchestrator.app import build as work

    outcomes = list(work.build(_request(context), _progress))
    print("\n".join(built.line for built in outcomes))
    raise typer.Exit(int(any(built.failed for built in outcomes)))


@app.command()
def doctor(
    context: typer.Context,
    frameworks: f.Frameworks = None,
    contender_dir: f.ContenderDir = None,
    runtime: f.Runtime = None,
    python: f.Python = None,
    opennn: f.OpenNN = None,
    base_image: f.BaseImage = None,
    build_network: f.BuildNetwork = None,
    ca_bundle: f.CaBundle = None,
    proxy: f.Proxy = None,
    index_url: f.IndexUrl = None,
) -> None:
    """Check the engine, NVIDIA's driver and toolkit, memory and disk."""
    from orchestrator.app import doctor as work

    _print_findings(list(work.doctor(_request(context), _progress)))


@app.command()
def check_adapter(
    context: typer.Context,
    contender: Annotated[str, typer.Argument(help="A contender's folder, or NAME[:PATH].")],
    model: f.Model = None,
    axes: f.Axes = None,
    batch: f.Batch = None,
    precision: f.Precision = None,
    device: f.Device = None,
    runtime: f.Runtime = None,
    python: f.Python = None,
    opennn: f.OpenNN = None,
    base_image: f.BaseImage = None,
    build_network: f.BuildNetwork = None,
    ca_bundle: f.CaBundle = None,
    proxy: f.Proxy = None,
    index_url: f.IndexUrl = None,
) -> None:
    """Hold each path of an adapter against the worker protocol."""
    from orchestrator.app import adapter_check

    _print_findings(list(adapter_check.check(contender, _given(context), _progress)))


@app.command("list")
def list_(
    context: typer.Context,
    contender_dir: f.ContenderDir = None,
    results_dir: f.ResultsDir = None,
    as_json: f.Json = False,
) -> None:
    """Show frameworks, paths, models, suites and stored results."""
    from orchestrator.app.listing import listing
    from orchestrator.report import terminal

    sections = listing(results_dir or "results", _request(context).catalog)
    print(json.dumps(sections, indent=1) if as_json else terminal.render_listing(sections))


@app.command()
def lock(
    context: typer.Context,
    frameworks: f.Frameworks = None,
    contender_dir: f.ContenderDir = None,
    ca_bundle: f.CaBundle = None,
    proxy: f.Proxy = None,
    index_url: f.IndexUrl = None,
) -> None:
    """Refresh the pins of Python packages and base images."""
    from orchestrator.app import lock as work

    for line in work.lock(_request(context), _progress):
        print(line, flush=True)


@app.command()
def report(
    context: typer.Context,
    result: Annotated[str, typer.Argument(help="A result's folder, or `latest`.")],
    latency_budget: f.LatencyBudget = None,
    price: f.Price = None,
    results_dir: f.ResultsDir = None,
    as_json: f.Json = False,
) -> None:
    """Recompute a result's summary and reports from its raw runs."""
    from orchestrator.app import reports

    _print_summary(reports.refresh(result, _given(context), _progress), as_json)


@app.command()
def merge(
    context: typer.Context,
    results: Annotated[list[str], typer.Argument(help="Two or more results, from any machines.")],
    latency_budget: f.LatencyBudget = None,
    price: f.Price = None,
    results_dir: f.ResultsDir = None,
    as_json: f.Json = False,
) -> None:
    """Join results into a new one, in which each cell keeps its machine."""
    from orchestrator.app import merge as work

    finished = work.merge(results, _given(context), _progress)
    _print_summary(finished.summary, as_json)
    _progress.say(f"Saved in {finished.folder}")
    raise typer.Exit(finished.exit_code)


@app.command()
def compare(
    old: Annotated[str, typer.Argument(help="The result to compare with.")],
    new: Annotated[str, typer.Argument(help="The result to judge; may be `latest`.")],
    fail_slower: f.FailSlower = None,
    margin: f.Margin = None,
    drift: f.Drift = None,
    results_dir: f.ResultsDir = None,
    as_json: f.Json = False,
) -> None:
    """Hold two results side by side: each cell's ratio, and all else that differs."""
    from orchestrator.app import reports
    from orchestrator.report import terminal

    shares = {"fail_slower": fail_slower, "margin": margin, "drift": drift}
    found = reports.compare(old, new, results_dir or "results", **shares)
    print(found.model_dump_json(indent=1) if as_json else terminal.render_comparison(found))
    if as_json:
        _warn_of(found.gate)
    raise typer.Exit(int(found.gate is not None and found.gate.outcome == "tripped"))


@app.command()
def schema(
    name: Annotated[
        str, typer.Argument(help="suite, contender, manifest, merge, run, summary or comparison.")
    ],
) -> None:
    """Print the JSON Schema of a suite, of a result's files, or of compare's JSON."""
    from orchestrator.app import schemas

    print(json.dumps(schemas.schema(name), indent=1))


@app.command()
def clean(
    context: typer.Context,
    frameworks: f.Frameworks = None,
    contender_dir: f.ContenderDir = None,
    dry_run: f.DryRun = False,
) -> None:
    """Remove Fairlap's images, environments and caches. Results stay."""
    from orchestrator.app import clean as work

    count = 0
    for thing in work.clean(_request(context), _progress, dry_run):
        print(f"{'Would remove' if dry_run else 'Removed'} {thing}", flush=True)
        count += 1
    if not count:
        print("Nothing to remove.")
