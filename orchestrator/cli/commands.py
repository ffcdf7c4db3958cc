"""The commands. Each imports its work when it runs, so that --help and completion stay quick."""

from typing import Annotated

import typer

from orchestrator import __version__
from orchestrator.cli import result_commands, run_command, upkeep_commands

app = typer.Typer(
    name="orchestrate",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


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


app.command()(run_command.run)
app.command()(result_commands.report)
app.command()(result_commands.compare)
app.command()(result_commands.merge)
app.command("import")(result_commands.import_)
app.command("list")(upkeep_commands.list_)
app.command()(upkeep_commands.doctor)
app.command()(upkeep_commands.build)
app.command()(upkeep_commands.check_adapter)
app.command()(upkeep_commands.lock)
app.command()(upkeep_commands.schema)
app.command()(upkeep_commands.clean)
