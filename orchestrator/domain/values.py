"""Plain values as people type them, in flags and suites alike: words, numbers, times and lists."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from orchestrator.domain.errors import UsageError, unknown

Schema = dict[str, Any]

_UNITS = {"": 1, "s": 1, "sec": 1, "ms": 0.001, "m": 60, "min": 60, "h": 3600}
NUMBER = r"([0-9]{1,20}(?:\.[0-9]*)?|\.[0-9]+)"
COUNT = "[1-9][0-9]{0,5}"
_TEXT = {"type": "string", "minLength": 1}
TIME = {"type": ["number", "string"], "minimum": 0, "examples": [90, "90s", "5m", "1h"]}
SHARE = {"type": ["number", "string"], "minimum": 0, "exclusiveMaximum": 1, "examples": ["2%"]}


@dataclass(frozen=True, eq=False)
class Parser:
    """Turns what a user typed into a value, or raises UsageError."""

    parse: Callable[[Any], Any]
    # The JSON Schema of the value's plain spelling. `parse` takes more, such as any letter case.
    schema: Schema
    # The unit of the parsed number, if `parse` refuses a number that has no unit.
    unit: str = ""

    def __call__(self, value: Any) -> Any:
        return self.parse(value)


def parser(schema: Schema, unit: str = "") -> Callable[[Callable[[Any], Any]], Parser]:
    return lambda parse: Parser(parse, schema, unit)


class OneItem(str):
    """Text that stays one item of a list even if it holds commas, as a path from Python does."""


def plain_text(value: object) -> str:
    """A parsed value as a person would type it. Numbers are rounded to nine decimals."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ",".join(map(plain_text, value))
    if isinstance(value, float):
        return f"{value:.9f}".rstrip("0").rstrip(".")
    return str(value)


@parser(_TEXT)
def text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        raise UsageError(f"takes one value here, not {value!r:.80}.")
    if not str(value).strip():
        raise UsageError("is empty. Give it a value or leave it out.")
    if re.search("[\0\ud800-\udfff]", str(value)):
        raise UsageError(f"{value!r:.80} is not text in UTF-8. Type it again, or rename the file.")
    return str(value).strip()


@parser(_TEXT)
def word(value: Any) -> str:
    return str(text(value)).lower()


def _split(item: Any) -> list[str]:
    return [text(item)] if isinstance(item, OneItem) else str(text(item)).split(",")


def several(parse: Parser, repeats: bool = False) -> Parser:
    """Parses a comma list, a YAML list, or a mixture. Repeated items go, unless `repeats`."""
    commas = {"type": "string", "pattern": ","}

    @parser({"anyOf": [parse.schema, {"type": "array", "items": parse.schema}, commas]})
    def parse_all(value: Any) -> list[Any]:
        items = value if isinstance(value, list | tuple) else [value]
        parts = [part for item in items for part in _split(item) if part.strip()]
        if not parts:
            raise UsageError("is empty. Give it a value or leave it out.")
        parsed = [parse(part) for part in parts]
        return parsed if repeats else list(dict.fromkeys(parsed))

    return parse_all


def whole(least: int, most: int) -> Parser:
    @parser({"type": "integer", "minimum": least, "maximum": most})
    def parse(value: Any) -> int:
        digits = text(value)
        if not re.fullmatch(r"[0-9]{1,20}", digits) or not least <= int(digits) <= most:
            raise UsageError(f"must be a whole number from {least} to {most}, not {digits!r:.80}.")
        if digits != str(int(digits)):
            # In a list, 1,024 would be 1 and 024. To YAML, a leading 0 marks an octal number.
            raise UsageError(
                f"{digits} is ambiguous. Write numbers with no leading 0 and no thousands comma."
            )
        return int(digits)

    return parse


def choice(*choices: str) -> Parser:
    @parser({"enum": list(choices)})
    def parse(value: Any) -> str:
        if word(value) not in choices:
            raise unknown("value", text(value), choices)
        return str(word(value))

    return parse


@parser({"type": "boolean"})
def switch(value: Any) -> bool:
    return choice("true", "false", "yes", "no", "on", "off")(value) in ("true", "yes", "on")


@parser(TIME)
def seconds(value: Any) -> float:
    match = re.fullmatch(rf"{NUMBER}\s?([a-z]*)", word(value))
    if not match or match[2] not in _UNITS:
        raise UsageError(f"must be a time such as 90, 90s or 5m, not {text(value)!r}.")
    return float(match[1]) * _UNITS[match[2]]


def positive_seconds(most_hours: int = 24) -> Parser:
    @parser(TIME)
    def parse(value: Any) -> float:
        if not 0 < seconds(value) <= most_hours * 3600:
            raise UsageError(f"must be above 0 and at most {most_hours}h, not {text(value)!r}.")
        return float(seconds(value))

    return parse


@parser(TIME, unit="s")
def short_time(value: Any) -> float:
    """A time that needs its unit, since a bare 20 could as well mean milliseconds."""
    if not word(value)[-1].isalpha():
        raise UsageError(f"needs a unit, as in 20ms or 1.5s; not {text(value)!r:.80}.")
    return float(positive_seconds()(value))


@parser(SHARE)
def share(value: Any) -> float:
    match = re.fullmatch(rf"\u00b1?{NUMBER}\s?(%?)", text(value))
    if match and (fraction := float(match[1]) / (100 if match[2] else 1)) < 1:
        return fraction
    raise UsageError(f"must be a share such as 2% or 0.02, not {text(value)!r}.")


@parser(SHARE)
def positive_share(value: Any) -> float:
    if share(value) < 1e-6:
        raise UsageError(f"must be a share above 0, such as 2%, not {text(value)!r}.")
    return float(share(value))


@parser({"anyOf": [{"type": "object", "additionalProperties": _TEXT}, several(text).schema]})
def assignments(value: Any) -> dict[str, str]:
    """NAME=VALUE pairs, which is also how a YAML map arrives. A bare value gets an empty name."""
    assigned: dict[str, str] = {}
    for pair in several(text)(value):
        name, item = pair.split("=", 1) if "=" in pair else ("", pair)
        if name.strip().lower() in assigned:
            raise UsageError(f"is given twice{' for ' + name if name else ''}. Keep one.")
        assigned[name.strip().lower()] = text(item)
    return assigned
