"""The layout of `orchestrate run --help`: examples, the terms, and then the flags in groups."""

from typing import Any

from typer.core import TyperCommand

from orchestrator.cli.flags import ALL_FLAGS
from orchestrator.domain.option import EVERYDAY, DeclaredOption

# The flags of `run`, in the order in which each group shows them.
RUN_FLAGS = [name for name in ALL_FLAGS if name not in ("drift", "history", "out")]

EXAMPLES = {
    "Check quickly that everything works.": "--quick",
    "Compare three frameworks on ResNet-50, at two batch sizes.": (
        "--frameworks pytorch,openvino,onnxruntime --batch 1,32"
    ),
    "Find the fastest framework and precision for a model of your own.": (
        "--model my-model.onnx --precision fp32,int8"
    ),
    "See what training BERT would download, and how long it would take.": (
        "--task training --model bert-base --dry-run"
    ),
    "Fail if the second version of PyTorch is over 5% slower than the first.": (
        "--frameworks pytorch@2.13.0,pytorch@2.14.0 --fail-slower 5%"
    ),
}
_TERMS = {
    "contender": "A framework that is measured, perhaps with a version and a path, as in "
    "pytorch@2.13.0:eager.",
    "path": "One way to run a model in a framework, such as eager or compiled. "
    "`orchestrate list` describes them.",
    "tuning": "Timing a contender's paths briefly, to choose its fastest. It is done unless you "
    "name a path.",
    "case": "One piece of work: a model and a task at one batch size, precision and device. A "
    "flag with a list, as in `--batch 1,32`, makes a case for each value.",
    "cell": "One contender on one case. It is one row in the table of results.",
    "TIME": "A time is written 90, 90s, 5m or 1h.",
    "SHARE": "A share is written 2% or 0.02.",
    "RESULT": "A result is named by its folder, by its id, or as `latest`.",
}


def flags_by_heading() -> dict[str, list[DeclaredOption]]:
    groups: dict[str, list[DeclaredOption]] = {EVERYDAY: []}
    for name in RUN_FLAGS:
        groups.setdefault(ALL_FLAGS[name].heading, []).append(ALL_FLAGS[name])
    return groups


class RunCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Examples"):
            for purpose, flags in EXAMPLES.items():
                formatter.write_text(purpose)
                # A command is not wrapped, so that it can be copied.
                formatter.write(f"    orchestrate run {flags}\n")
        with formatter.section("Terms"):
            formatter.write_dl(list(_TERMS.items()))
        rows = {
            spelling: parameter.get_help_record(ctx)
            for parameter in self.get_params(ctx)
            for spelling in parameter.opts
        }
        for heading, group in flags_by_heading().items():
            with formatter.section(heading):
                formatter.write_dl([rows[declared.flags[0]] for declared in group])
        with formatter.section("Help"):
            formatter.write_dl([rows["--help"]])
