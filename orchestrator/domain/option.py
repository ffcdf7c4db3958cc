"""How an option is declared.

An option is one field of an `OptionGroup`, annotated with an `Option`. Its flag, its suite key,
its entry in the suite's schema, its row in the manual and its Python argument all come from that.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, Field

from orchestrator.domain.values import SHARE, TIME, Parser, plain_text
from orchestrator.domain.work import Frozen

# The heading of the options that help and the manual show first.
EVERYDAY = "Everyday options"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, eq=False)
class Option:
    parser: Parser
    # What stands for the value in help. Its lower-case words between bars are offered as
    # completions. None makes the flag a switch, which takes no value.
    metavar: str | None
    # Whole sentences. The default and the variable are added to them.
    help: str
    _: KW_ONLY
    # Describes the default where its value alone would not, as in "the model's own".
    default_note: str | None = None
    # The page under docs/ that says more, with an anchor if it needs one.
    manual: str | None = None
    # Shows it among the everyday options, and not under its group's heading.
    everyday: bool = False
    # Other names for the flag, the suite key and the Python argument.
    aliases: tuple[str, ...] = ()
    # The environment variable that also sets it.
    variable: str | None = None
    # Whether its values may be paths. Those in a suite are relative to the suite's file.
    is_path: bool = False
    # Whether --resume may give it another value than the result has stored.
    resume_may_change: bool = False
    # Whether a switch also has a --no-NAME flag.
    negatable: bool = False
    # Whether the flag may be given more than once. That of a list or a dictionary always may.
    repeatable: bool = False


class OptionGroup(Frozen):
    """A few options that belong together. `Options` inherits from every group."""

    # A group is never validated alone, so start-up need not wait for its validator.
    model_config = ConfigDict(defer_build=True)

    # The heading in help and in the manual. The groups in the tasks' folders keep this one.
    heading: ClassVar[str] = "Options of single tasks"

    @classmethod
    def of(cls, options: "OptionGroup") -> Self:
        """The same options, typed as this group, so that a type checker knows its fields."""
        if not isinstance(options, cls):
            raise TypeError(
                f"{cls.__name__} is not part of Options. Name it OPTIONS in its task's options.py, "
                "and list the task in registry.TASK_NAMES."
            )
        return options


def not_stored(default: Any, secret: bool = False) -> Any:
    """The default of an option that results do not store. A secret is also left out of `repr`."""
    return Field(default, exclude=True, repr=not secret)


@dataclass(frozen=True)
class DeclaredOption:
    """An `Option`, with what its field and its group add to it."""

    name: str
    option: Option
    heading: str
    default: Any = None
    repeatable: bool = False
    stored: bool = False

    @property
    def flags(self) -> list[str]:
        return [flag(name) for name in (self.name, *self.option.aliases)]

    @property
    def default_text(self) -> str | None:
        """The default as a person would type or describe it. None if there is nothing to say."""
        if self.option.default_note:
            return self.option.default_note
        if self.option.metavar is None or self.default in (None, [], {}):
            return None
        if self.option.parser.schema is SHARE:
            return f"{plain_text(100 * self.default)}%"
        if self.option.parser.schema is TIME:
            minutes, seconds = divmod(self.default, 60)
            return f"{plain_text(self.default)}s" if seconds else f"{plain_text(minutes)}m"
        return plain_text(self.default)

    @property
    def description(self) -> str:
        """The help, followed by the default and the variable."""
        sentences = [self.option.help]
        if self.default_text:
            sentences.append(f"Default: {self.default_text}.")
        if self.option.variable:
            sentences.append(f"Variable: {self.option.variable}.")
        return " ".join(sentences)
