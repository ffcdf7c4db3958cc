"""The commands that prepare for measuring, and clear up after it."""

import json
from typing import Annotated

import typer

from orchestrator.cli import flags as f
from orchestrator.cli.console import given, print_findings, progress, request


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
    model: f.Model = None,
    requirements: f.Requirements = None,
    trust_remote_code: f.TrustRemoteCode = None,
) -> None:
    """Build images or local environments ahead of a run."""
    from orchestrator.app.upkeep import build as work

    outcomes = list(work.build(request(context), progress))
    print("\n".join(built.line for built in outcomes))
    raise typer.Exit(1 if any(built.failed for built in outcomes) else 0)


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
    """Check the Docker engine, NVIDIA's driver and toolkit, memory and disk, and suggest fixes."""
    from orchestrator.app.upkeep import doctor as work

    print_findings(list(work.doctor(request(context), progress)))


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
    requirements: f.Requirements = None,
) -> None:
    """Test that a contender's adapter follows the worker protocol, on each of its paths."""
    from orchestrator.app.upkeep import adapter_check

    print_findings(list(adapter_check.check(contender, given(context), progress)))


def list_(
    context: typer.Context,
    contender_dir: f.ContenderDir = None,
    results_dir: f.ResultsDir = None,
    as_json: f.Json = False,
) -> None:
    """Show the frameworks with their paths (their ways to run a model), the models, the suites
    and the stored results."""
    from orchestrator.app.upkeep.listing import listing
    from orchestrator.report import terminal

    sections = listing(results_dir or "results", request(context).catalog)
    print(json.dumps(sections, indent=1) if as_json else terminal.render_listing(sections))


def lock(
    context: typer.Context,
    frameworks: f.Frameworks = None,
    contender_dir: f.ContenderDir = None,
    ca_bundle: f.CaBundle = None,
    proxy: f.Proxy = None,
    index_url: f.IndexUrl = None,
) -> None:
    """Refresh the pinned versions of Python packages and base images."""
    from orchestrator.app.upkeep import lock as work

    for line in work.lock(request(context), progress):
        print(line, flush=True)


def schema(
    name: Annotated[
        str,
        typer.Argument(
            help="One of suite, contender, manifest, merge, run, summary, comparison, history "
            "and protocol."
        ),
    ],
) -> None:
    """Print the JSON Schema of a suite, a contender's manifest, one of a result's files, a
    command's JSON, or the worker protocol."""
    from orchestrator.app.upkeep import schemas

    print(json.dumps(schemas.schema(name), indent=1))


def clean(
    context: typer.Context,
    frameworks: f.Frameworks = None,
    contender_dir: f.ContenderDir = None,
    dry_run: f.DryRun = False,
) -> None:
    """Remove Fairlap's images, environments and caches. Results stay."""
    from orchestrator.app.upkeep import clean as work

    count = 0
    for thing in work.clean(request(context), progress, dry_run):
        print(f"{'Would remove' if dry_run else 'Removed'} {thing}", flush=True)
        count += 1
    if not count:
        print("Nothing to remove.")
