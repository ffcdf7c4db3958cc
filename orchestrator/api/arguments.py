"""The options as Python arguments: the types that they take, and their conversion.

A Python value is turned into what a person would have typed. So it passes through the same parser
as a flag, and is held to the same limits.
"""

import inspect
import operator
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from functools import reduce
from numbers import Integral, Real
from types import GenericAlias
from typing import Any, TypeVar, get_args

from orchestrator.domain.errors import UsageError, unknown
from orchestrator.domain.options import ALIASES, DECLARED
from orchestrator.domain.values import TIME, OneItem, Schema, plain_text
from orchestrator.store import hostpaths

RUN_OPTIONS = tuple(DECLARED)
COMPARE_OPTIONS = (
    *("fail_slower", "metric", "margin", "strict"),
    *("anonymize", "charts", "results_dir"),
)
# The options of `export` and `explain`, which say how a stored cell is set up again.
CELL_OPTIONS = (
    *("results_dir", "runtime", "python", "trust_remote_code", "base_image"),
    *("build_network", "ca_bundle", "proxy", "index_url"),
)

# What to write for the flags that are not arguments of the same name.
_INSTEAD = {
    "dry_run": "Call orchestrator.dry_run(...) instead.",
    "from": "Write from_.",
    "repeat": "Write from_ to repeat a result, or runs for the number of rounds.",
    "json": "The records that you get back have model_dump_json().",
    "verbose": "Write progress=True to see progress. What you get back holds every figure.",
}
_JSON_TYPES = {"boolean": bool, "integer": int, "number": float, "string": str}
_Function = TypeVar("_Function", bound=Callable[..., Any])


def as_text(value: object, unit: str = "") -> str:
    """One value as it would be typed. `unit` is added to a bare number."""
    if isinstance(value, bool):
        return plain_text(value)
    if isinstance(value, os.PathLike):
        # It is made absolute, so that Path("latest") or Path("cifar10") is never taken for a name.
        return OneItem(hostpaths.absolute(os.fsdecode(value)))
    if isinstance(value, timedelta):
        return as_text(value.total_seconds(), "s")
    if isinstance(value, Integral):
        return f"{value}{unit}"
    if isinstance(value, Real):
        # The parsers take no exponent, which Python would write for 0.00001.
        return f"{Decimal(repr(float(value))):f}{unit}"
    if isinstance(value, list | tuple):
        return ",".join(as_text(item, unit) for item in value)
    text = os.fsdecode(value) if isinstance(value, bytes) else str(value)
    if "\0" in text:
        raise UsageError(f"{text!r:.80} holds a null character, which no flag can. Remove it.")
    return text


def _as_typed(value: object, unit: str) -> str | list[str]:
    if isinstance(value, Mapping):
        # True stands for a name without a value, as some of sbatch's options are.
        return [
            OneItem(key if item is True else f"{key}={as_text(item)}")
            for key, item in value.items()
            if item is not None and item is not False
        ]
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [as_text(item, unit) for item in value]
    return as_text(value, unit)


def as_flags(arguments: Mapping[str, object], function: Callable[..., Any]) -> dict[str, Any]:
    """The options among a call's arguments, as the command line would give them."""
    known = inspect.signature(function).parameters
    flags = {}
    for given_name, value in arguments.items():
        name = ALIASES.get(given_name, given_name)
        if name in _INSTEAD:
            raise UsageError(f"{function.__name__}() has no argument {name!r}. {_INSTEAD[name]}")
        if name not in known:
            raise unknown("argument", given_name, known)
        if value is None:
            continue
        if name in flags:
            raise UsageError(f"{name} is given twice, under two of its names. Keep one.")
        declared = DECLARED[name]
        if isinstance(value, bool) and bool not in get_args(argument_type(name)):
            raise UsageError(
                f"{name} cannot be {value}, since it is not a switch. Give a value, or None for "
                "the default."
            )
        typed = _as_typed(value, declared.option.parser.unit)
        # An empty list is an error, except for an option that is empty by default.
        if typed != [] or declared.default not in ([], {}):
            flags[name] = typed
    return flags


def _union(types: Iterable[Any]) -> Any:
    return reduce(operator.or_, types)


def _types_of(schema: Schema, text: list[Any]) -> list[Any]:
    """The Python types for a parser's JSON Schema. `text` holds the types that stand for text."""
    if "anyOf" in schema:
        choices = schema["anyOf"]
        # A dictionary says the same as a list of NAME=VALUE, and says it better.
        maps = [choice for choice in choices if choice.get("type") == "object"]
        return [kind for choice in maps or choices for kind in _types_of(choice, text)]
    if "enum" in schema:
        return [bool, str] if "off" in schema["enum"] else [str]
    if schema["type"] == "array":
        return [GenericAlias(Iterable, _union(_types_of(schema["items"], text)))]
    if schema["type"] == "object":
        values = schema.get("additionalProperties", {"type": ["string", "integer", "boolean"]})
        return [GenericAlias(Mapping, (str, _union(_types_of(values, text))))]
    types: list[Any] = [timedelta] if schema is TIME else []
    for name in [schema["type"]] if isinstance(schema["type"], str) else schema["type"]:
        types += text if name == "string" else [_JSON_TYPES[name]]
    return types


def argument_type(name: str) -> Any:
    """What an option's argument may be. The flag's text always serves, and None is the default."""
    option = DECLARED[name].option
    text = [str, os.PathLike[str]] if option.is_path else [str]
    return _union([*_types_of(option.parser.schema, text), str, None])


def taking_options(names: Collection[str]) -> Callable[[_Function], _Function]:
    """Spells out a function's `**options` in its signature, for `help` and for notebooks."""

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        options = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=argument_type(name)
            )
            for name in names
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*named, *options])
        return function

    return decorate
