"""The commands that set a stored result's cell up again."""

from typing import Annotated

import typer

from orchestrator.cli import flags as f
from orchestrator.cli.console import given, progress

Result = Annotated[str, typer.Argument(help="A result's folder, its id, or `latest`.")]
_CELL_HELP = "A cell's id, or words that describe it, as in openvino,int8,batch=8."


def export(
    context: typer.Context,
    result: Result = "latest",
    cell: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS", help=f"{_CELL_HELP} Default: the winner."),
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="A new or empty folder. Default: export-RESULT-CELL."),
    ] = None,
    results_dir: f.ResultsDir = None,
    runtime: f.Runtime = None,
    python: f.Python = None,
    trust_remote_code: f.TrustRemoteCode = None,
    base_image: f.BaseImage = None,
    build_network: f.BuildNetwork = None,
    ca_bundle: f.CaBundle = None,
    proxy: f.Proxy = None,
    index_url: f.IndexUrl = None,
    as_json: f.Json = False,
) -> None:
    """Write a cell's model, pinned requirements, settings and a short script to a folder, with
    which it runs at its measured speed without Fairlap."""
    from orchestrator.app.export import command
    from orchestrator.report import terminal
    from orchestrator.report.export import blocks
    from orchestrator.store import hostpaths

    wanted = ",".join(cell) if cell else None
    record, folder = command.export(result, wanted, to, given(context), progress)
    if as_json:
        progress.say(f"Saved in {hostpaths.shown(folder)}")
        print(record.model_dump_json(indent=1))
    else:
        print(terminal.render_blocks(blocks(record, hostpaths.shown(folder))))


def explain(
    context: typer.Context,
    result: Result = "latest",
    cell: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS", help=f"{_CELL_HELP} Default: every cell that is wrong."),
    ] = None,
    results_dir: f.ResultsDir = None,
    runtime: f.Runtime = None,
    python: f.Python = None,
    trust_remote_code: f.TrustRemoteCode = None,
    base_image: f.BaseImage = None,
    build_network: f.BuildNetwork = None,
    ca_bundle: f.CaBundle = None,
    proxy: f.Proxy = None,
    index_url: f.IndexUrl = None,
    as_json: f.Json = False,
) -> None:
    """For a cell that is `wrong_output`, name the output, its worst elements, and the first layer
    at which the engine parts from the reference."""
    from orchestrator.app.explain import command
    from orchestrator.report import terminal
    from orchestrator.report.explanation import blocks

    wanted = ",".join(cell) if cell else None
    explanations = command.explain(result, wanted, given(context), progress)
    if as_json:
        print(explanations.model_dump_json(indent=1))
    else:
        print(terminal.render_blocks(blocks(explanations)))
