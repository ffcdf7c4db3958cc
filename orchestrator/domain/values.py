"""Values as people type them, in flags and suites alike."""

import re
from collections.abc import Callable
from typing import Any

from orchestrator.domain.errors import UsageError, unknown

Parser = Callable[[Any], Any]

PRECISIONS = ("fp32", "fp32-strict", "bf16", "fp16", "bf32", "int8")
_PRECISION_NAMES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"


def text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        raise UsageError(f"takes one value here, not {value!r}.")
    if not str(value).strip():
        raise UsageError("is empty. Give it a value or leave it out.")
    return str(value).strip()


def word(value: Any) -> str:
    return text(value).lower()


def several(parse: Parser, repeats: bool = False) -> Parser:
    """A comma list, a YAML list, or a mixture."""

    def parse_all(value: Any) -> list[Any]:
        items = value if isinstance(value, list | tuple) else [value]
        parts = [part for item in items for part in text(item).split(",") if part.strip()]
        if not parts:
            raise UsageError("is empty. Give it a value or leave it out.")
        parsed = [parse(part) for part in parts]
        return parsed if repeats else list(dict.fromkeys(parsed))

    return parse_all


def whole(least: int, most: int) -> Parser:
    def parse(value: Any) -> int:
        if not re.fullmatch(r"[0-9]{1,20}", text(value)) or not least <= int(value) <= most:
            raise UsageError(f"must be a whole number from {least} to {most}, not {text(value)!r}.")
        return int(value)

    return parse


def choice(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if word(value) not in choices:
            raise unknown("value", text(value), choices)
        return word(value)

    return parse


def switch(value: Any) -> bool:
    return choice("true", "false", "yes", "no", "on", "off")(value) in ("true", "yes", "on")


def image_size(value: Any) -> int:
    """224, or 224x224."""
    width, cross, height = word(value).partition("x")
    if cross and width.strip() != height.strip():
        raise UsageError(f"images are square: give one side, such as 224, not {text(value)!r}.")
    return int(whole(1, 8192)(width))


def precisions(value: Any) -> list[str]:
    names: list[str] = []
    for name in several(word)(value):
        name = _PRECISION_NAMES.get(name, name)
        if name not in (*PRECISIONS, "both"):
            raise unknown("precision", name, (*PRECISIONS, "both"))
        names += ["fp32", "bf16"] if name == "both" else [name]
    return list(dict.fromkeys(names))


def device(value: Any) -> str:
    name = re.sub(r"^gpu\b", "cuda", word(value))
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,3})?", name):
        raise unknown("device", text(value), ("auto", "cpu", "cuda", "cuda:N"))
    return name


def seconds(value: Any) -> float:
    match = re.fullmatch(rf"{_NUMBER} ?([a-z]*)", word(value))
    if not match or match[2] not in _UNITS:
        raise UsageError(f"must be a time such as 90, 90s or 5m, not {text(value)!r}.")
    return float(match[1]) * _UNITS[match[2]]


def positive_seconds(value: Any) -> float:
    if not 0 < seconds(value) <= 86_400:
        raise UsageError(f"must be above 0 and at most 24h, not {text(value)!r}.")
    return seconds(value)


def share(value: Any) -> float:
    match = re.fullmatch(rf"{_NUMBER} ?(%?)", text(value))
    fraction = float(match[1]) / (100 if match[2] else 1) if match else 1
    if fraction >= 1:
        raise UsageError(f"must be a share such as 2% or 0.02, not {text(value)!r}.")
    return fraction


def assignments(value: Any) -> dict[str, str]:
    """NAME=VALUE pairs, or a YAML map. A value without a name is kept under the empty name."""
    if isinstance(value, dict):
        return {str(name).strip().lower(): text(item) for name, item in value.items()}
    assigned: dict[str, str] = {}
    for pair in several(text)(value):
        name, item = pair.split("=", 1) if "=" in pair else ("", pair)
        if name.strip().lower() in assigned:
            raise UsageError(f"is given twice{' for ' + name if name else ''}. Keep one.")
        assigned[name.strip().lower()] = text(item)
    return assigned
