"""`orchestrate run`. It has a flag for every declared option."""

from inspect import Parameter, Signature
from typing import Any

import typer

from orchestrator.api import operations
from orchestrator.cli import flags
from orchestrator.cli.console import conclude, given, progress
from orchestrator.cli.run_help import RUN_FLAGS, RunCommand
from orchestrator.domain.options import DECLARED

COMMAND_CLASS = RunCommand

_PARAMETER_NAMES = {"from": "repeat", "json": "as_json"}
# Programs may pass these by position, so they keep their places. A new option follows them, and
# is not to be added here.
_RELEASED_ORDER = """
    frameworks contender_dir suite from resume model image_size sequence_length axes task inputs
    matrix_size transfer_size workers scenario batch precision device dataset weights seed runs
    until max_time run_seconds threads instances cores_per_instance layout schedule tune_budget
    timeout idle_timeout margin fail_slower latency_budget price epoch_samples monitor ceiling
    profile quick runtime local python opennn base_image build_network ca_bundle proxy index_url
    slurm slurm_partition slurm_gpus slurm_time slurm_exclusive slurm_option results_dir charts
    anonymize dry_run json verbose settle stretch_runs tuning strict
"""


def _parameter(name: str) -> Parameter:
    is_plain_switch = name not in DECLARED and flags.ALL_FLAGS[name].option.metavar is None
    return Parameter(
        _PARAMETER_NAMES.get(name, name),
        Parameter.POSITIONAL_OR_KEYWORD,
        default=False if is_plain_switch else None,
        annotation=flags.annotation(name),
    )


_SIGNATURE = Signature(
    [
        Parameter("context", Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context),
        *map(_parameter, dict.fromkeys([*_RELEASED_ORDER.split(), *RUN_FLAGS])),
    ]
)


def _print_plan(context: typer.Context, suite: str | None, repeat: str | None, json: bool) -> None:
    planned = operations.dry_run(given(context), suite, repeat, progress)
    if json:
        print(planned.plan.model_dump_json(indent=1))
    else:
        from orchestrator.report import terminal

        print(terminal.render_plan(planned.plan, planned.setups))


def run(*by_position: Any, **by_name: Any) -> None:
    """Run a model in several frameworks, check that they compute the same thing, and say which is
    fastest. Whatever is missing is downloaded and built first, and the result is stored."""
    arguments = _SIGNATURE.bind(*by_position, **by_name).arguments
    context, as_json = arguments["context"], arguments.get("as_json", False)
    suite, repeat, resume = (arguments.get(name) for name in ("suite", "repeat", "resume"))
    if arguments.get("dry_run"):
        operations.check_resume_is_alone(resume, repeat, dry_run=True)
        _print_plan(context, suite, repeat, as_json)
    else:
        finished = operations.run(given(context), suite, repeat, resume, progress)
        conclude(finished, as_json, arguments.get("verbose", False))


# Typer makes the command's flags from this.
vars(run)["__signature__"] = _SIGNATURE
