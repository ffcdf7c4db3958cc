"""Makes flags from the options' declarations.

A command takes a flag by annotating a parameter with the option's name in CamelCase, as in
`image_size: flags.ImageSize = None`. Values stay text here, and are parsed later.
"""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from orchestrator.domain import values as v
from orchestrator.domain.option import EVERYDAY, DeclaredOption, Option, flag
from orchestrator.domain.option_groups.setup import OutputOptions
from orchestrator.domain.options import DECLARED

Complete = Callable[[str], list[str]]
Text = str | None
# The type of a flag that may be given more than once.
Texts = list[str] | None

_EARLIER_RESULTS = "Earlier results"
# The flags that steer a command. They are not options of a measurement, so no suite has them.
_COMMAND_FLAGS = {
    name: DeclaredOption(name, option, heading)
    for name, heading, option in (
        (
            "suite",
            EVERYDAY,
            Option(
                v.text,
                "NAME|FILE",
                "Take options from a built-in suite or from a YAML file. Flags override it.",
                manual="suites.md",
            ),
        ),
        (
            "dry_run",
            EVERYDAY,
            Option(
                v.switch,
                None,
                "Only say what would be done. For `run`, that is the plan, the downloads, the disk "
                "space, and estimates of time and memory.",
            ),
        ),
        (
            "from",
            _EARLIER_RESULTS,
            Option(
                v.text,
                "RESULT",
                "Measure a result again, with the same plan, seeds and package versions.",
                manual="environments.md#repeating-a-result",
            ),
        ),
        (
            "resume",
            _EARLIER_RESULTS,
            Option(
                v.text,
                "RESULT",
                "Measure the runs that an interrupted result lacks.",
                manual="faults.md#resuming",
            ),
        ),
        ("json", OutputOptions.heading, Option(v.switch, None, "Print only JSON on stdout.")),
        (
            "verbose",
            OutputOptions.heading,
            Option(v.switch, None, "Print every figure, every pair of contenders and every note."),
        ),
        (
            "drift",
            _EARLIER_RESULTS,
            Option(
                v.share,
                "SHARE",
                "The standard deviation of this machine's speed from one result to the next.",
                default_note="the deviation between the runs of each result",
            ),
        ),
        (
            "history",
            _EARLIER_RESULTS,
            Option(v.switch, None, "Plot the same cells across all stored results."),
        ),
        (
            "out",
            OutputOptions.heading,
            Option(
                v.text,
                "FOLDER",
                "Write the page to this folder.",
                default_note="a folder under --results-dir",
            ),
        ),
    )
}
_SHORT_FLAGS = {"verbose": "-v"}
ALL_FLAGS = DECLARED | _COMMAND_FLAGS


def _contenders() -> list[str]:
    from orchestrator.store import shipped

    frameworks = shipped.catalog().frameworks
    with_paths = [
        f"{name}:{path}"
        for name, framework in frameworks.items()
        for path in ("best", *framework.paths)
    ]
    return ["all", *frameworks, *with_paths]


def _models() -> list[str]:
    from orchestrator.store import shipped

    return [name for name, model in shipped.catalog().models.items() if model.is_selectable]


def _suites() -> list[str]:
    from orchestrator.store import shipped

    return list(shipped.suites())


# The flags whose choices are in Fairlap's data files. Those of any other flag are in its metavar.
_LOOKED_UP_CHOICES = {"frameworks": _contenders, "model": _models, "suite": _suites}


def _completion(name: str, metavar: str) -> Complete | None:
    if name not in _LOOKED_UP_CHOICES and "|" not in metavar:
        return None

    def complete(incomplete: str) -> list[str]:
        if name in _LOOKED_UP_CHOICES:
            choices = _LOOKED_UP_CHOICES[name]()
        else:
            choices = [word for word in metavar.split("|") if word.islower()]
        before, comma, last = incomplete.rpartition(",")
        return [before + comma + choice for choice in choices if choice.startswith(last)]

    return complete


def annotation(name: str) -> Any:
    """The annotation that makes a command's parameter into this flag."""
    declared = ALL_FLAGS[name]
    metavar, spellings = declared.option.metavar, declared.flags
    if declared.option.negatable:
        spellings[0] += "/" + flag(f"no_{name}")
    if name in _SHORT_FLAGS:
        spellings.append(_SHORT_FLAGS[name])
    value_type: Any
    if metavar:
        value_type = Texts if declared.repeatable else Text
    else:
        # None tells that an option was not given, so that a suite may set it.
        value_type = bool | None if name in DECLARED else bool
    settings = typer.Option(
        *spellings,
        metavar=metavar,
        help=declared.description,
        show_default=False,
        autocompletion=_completion(name, metavar or ""),
        rich_help_panel=declared.heading,
    )
    return Annotated[value_type, settings]


def __getattr__(camel_case: str) -> Any:
    for name in ALL_FLAGS:
        if camel_case[:1].isupper() and camel_case.lower() == name.replace("_", ""):
            return annotation(name)
    raise AttributeError(f"module {__name__!r} has no attribute {camel_case!r}")
