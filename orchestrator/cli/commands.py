"""The list of commands. Each is imported only when it is used, so that --help stays quick."""

import importlib
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand
from typer.main import get_command

from orchestrator.domain.version import __version__


class _Entry(NamedTuple):
    # Its function, and the module in this package that has it.
    module: str
    function: str
    summary: str


_COMMANDS = {
    "run": _Entry("run_command", "run", "Measure frameworks against each other."),
    "report": _Entry("result_commands", "report", "Show a result, and write its reports again."),
    "compare": _Entry("result_commands", "compare", "Hold a new result against an old one."),
    "export": _Entry("cell_commands", "export", "Write the winner's model and a script to run it."),
    "explain": _Entry("cell_commands", "explain", "Find where a wrong output comes from."),
    "merge": _Entry("result_commands", "merge", "Join results from several machines."),
    "import": _Entry("result_commands", "import_", "Store the figures of OpenNN's own runner."),
    "list": _Entry("upkeep_commands", "list_", "Show frameworks, models, suites and results."),
    "doctor": _Entry("upkeep_commands", "doctor", "Check that this machine is ready to measure."),
    "build": _Entry("upkeep_commands", "build", "Build images or environments ahead of a run."),
    "check-adapter": _Entry("upkeep_commands", "check_adapter", "Test a contender of your own."),
    "lock": _Entry("upkeep_commands", "lock", "Refresh the pinned packages and base images."),
    "schema": _Entry("upkeep_commands", "schema", "Print the JSON Schema of one kind of file."),
    "clean": _Entry("upkeep_commands", "clean", "Remove images, environments and caches."),
}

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


class _CommandOnDemand(TyperCommand):
    """Stands for a command in the list, and builds the real one once its flags are needed."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        # This uncovers the property below.
        del self.params

    @cached_property
    def _real(self) -> Any:
        entry = _COMMANDS[str(self.name)]
        module = importlib.import_module(f"orchestrator.cli.{entry.module}")
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        command_class = getattr(module, "COMMAND_CLASS", TyperCommand)
        single.command(self.name, cls=command_class)(getattr(module, entry.function))
        return get_command(single)

    @cached_property
    def params(self) -> Any:  # type: ignore[override]
        return self._real.params

    def make_context(self, *arguments: Any, **settings: Any) -> Any:
        """Parsing, help and completion all go on with the command of the context made here."""
        return self._real.make_context(*arguments, **settings)


for _name, _entry in _COMMANDS.items():
    app.command(_name, cls=_CommandOnDemand, help=_entry.summary)(lambda: None)
