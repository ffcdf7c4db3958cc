"""Values as people type them, in flags and suites alike."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from orchestrator.domain.errors import UsageError, unknown

Schema = dict[str, Any]

PRECISIONS = ("fp32", "fp32-strict", "bf16", "fp16", "bf32", "int8")
_PRECISION_NAMES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}
_UNITS = {"": 1, "s": 1, "sec": 1, "ms": 0.001, "m": 60, "min": 60, "h": 3600}
_NUMBER = r"([0-9]{1,20}(?:\.[0-9]*)?|\.[0-9]+)"
_TEXT = {"type": "string", "minLength": 1}
_TIME = {"type": ["number", "string"], "minimum": 0, "examples": [90, "90s", "5m", "1h"]}
_SHARE = {"type": ["number", "string"], "minimum": 0, "exclusiveMaximum": 1, "examples": ["2%"]}


@dataclass(frozen=True, eq=False)
class Parser:
    parse: Callable[[Any], Any]
    # The JSON Schema of the value's plain spelling. `parse` takes more, such as any letter case.
    schema: Schema

    def __call__(self, value: Any) -> Any:
        return self.parse(value)


def _parser(schema: Schema) -> Callable[[Callable[[Any], Any]], Parser]:
    return lambda parse: Parser(parse, schema)


@_parser(_TEXT)
def text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        raise UsageError(f"takes one value here, not {value!r:.80}.")
    if not str(value).strip():
        raise UsageError("is empty. Give it a value or leave it out.")
    if re.search("[\0\ud800-\udfff]", str(value)):
        raise UsageError(f"{value!r:.80} is not text in UTF-8. Type it again, or rename the file.")
    return str(value).strip()


@_parser(_TEXT)
def word(value: Any) -> str:
    return str(text(value)).lower()


def several(parse: Parser, repeats: bool = False) -> Parser:
    """A comma list, a YAML list, or a mixture."""
    commas = {"type": "string", "pattern": ","}

    @_parser({"anyOf": [parse.schema, {"type": "array", "items": parse.schema}, commas]})
    def parse_all(value: Any) -> list[Any]:
        items = value if isinstance(value, list | tuple) else [value]
        parts = [part for item in items for part in text(item).split(",") if part.strip()]
        if not parts:
            raise UsageError("is empty. Give it a value or leave it out.")
        parsed = [parse(part) for part in parts]
        return parsed if repeats else list(dict.fromkeys(parsed))

    return parse_all


def whole(least: int, most: int) -> Parser:
    @_parser({"type": "integer", "minimum": least, "maximum": most})
    def parse(value: Any) -> int:
        digits = text(value)
        if not re.fullmatch(r"[0-9]{1,20}", digits) or not least <= int(digits) <= most:
            raise UsageError(f"must be a whole number from {least} to {most}, not {digits!r:.80}.")
        if digits != str(int(digits)):
            # What is left of 1,024 in a list, and an octal number to YAML.
            raise UsageError(
                f"{digits} is ambiguous. Write numbers with no leading 0 and no thousands comma."
            )
        return int(digits)

    return parse


def choice(*choices: str) -> Parser:
    @_parser({"enum": list(choices)})
    def parse(value: Any) -> str:
        if word(value) not in choices:
            raise unknown("value", text(value), choices)
        return str(word(value))

    return parse


@_parser({"type": "boolean"})
def switch(value: Any) -> bool:
    return choice("true", "false", "yes", "no", "on", "off")(value) in ("true", "yes", "on")


_side = whole(1, 8192)
_size = whole(1, 10**9)
cores = whole(1, 4096)


@_parser({**_side.schema, "type": ["integer", "string"], "pattern": "^(.+=)?[0-9]+(x[0-9]+)?$"})
def image_size(value: Any) -> int | str:
    """224, or 224x224. MODEL=224, for that model alone, stays text."""
    model, _, side = word(value).rpartition("=")
    width, cross, height = side.replace("\u00d7", "x").partition("x")
    if cross and width.strip() != height.strip():
        raise UsageError(f"images are square: give one side, such as 224, not {text(value)!r}.")
    return f"{model.strip()}={_side(width)}" if model else int(_side(width))


_PRECISION = {"type": "string", "pattern": f"^((cpu|cuda)=)?({'|'.join(PRECISIONS)}|both)$"}


@_parser(several(Parser(word, _PRECISION)).schema)
def precisions(value: Any) -> list[str]:
    """One that is written DEVICE=PRECISION is for that kind of device alone."""
    names: list[str] = []
    for given in several(word)(value):
        on, _, name = (part.strip() for part in given.rpartition("="))
        on = on and choice("cpu", "cuda")(re.sub("^gpu$", "cuda", on)) + "="
        name = _PRECISION_NAMES.get(name, name)
        if name not in (*PRECISIONS, "both"):
            raise unknown("precision", name, (*PRECISIONS, "both"))
        names += [on + each for each in (["fp32", "bf16"] if name == "both" else [name])]
    return list(dict.fromkeys(names))


_tasks = several(choice("inference", "training", "matmul", "transfer", "loader"))
tasks = Parser(lambda value: ",".join(_tasks(value)), _tasks.schema)
_count = whole(1, 1_000_000)


@_parser({"anyOf": [_count.schema, {"enum": ["max"]}]})
def batch(value: Any) -> int | str:
    return "max" if word(value) == "max" else int(_count(value))


_BYTES = {"": 1} | {
    prefix + binary: (1024 if binary else 1000) ** power
    for power, prefix in enumerate("kmg", 1)
    for binary in ("", "i")
}


@_parser({"type": ["integer", "string"], "examples": [4096, "1MB", "256MiB"]})
def byte_size(value: Any) -> int:
    """Whole fp32 values."""
    match = re.fullmatch(rf"{_NUMBER}\s?([kmg]i?)?b?", word(value))
    size = round(float(match[1]) * _BYTES[match[2] or ""]) if match else 0
    if not 4 <= size <= 2**34 or size % 4:
        raise UsageError(
            "must be a multiple of 4 bytes, up to 16GiB, as in 4096, 1MB or 256MiB; "
            f"not {text(value)!r:.80}."
        )
    return size


_DEVICE = r"auto|cpu|cuda(:[0-9]{1,3})?"


@_parser({"type": "string", "pattern": f"^({_DEVICE})$"})
def device(value: Any) -> str:
    name = re.sub(r"^gpu\b", "cuda", word(value))
    if not re.fullmatch(_DEVICE, name):
        raise unknown("device", text(value), ("auto", "cpu", "cuda", "cuda:N"))
    return name


@_parser(_TIME)
def seconds(value: Any) -> float:
    match = re.fullmatch(rf"{_NUMBER}\s?([a-z]*)", word(value))
    if not match or match[2] not in _UNITS:
        raise UsageError(f"must be a time such as 90, 90s or 5m, not {text(value)!r}.")
    return float(match[1]) * _UNITS[match[2]]


def positive_seconds(most_hours: int = 24) -> Parser:
    @_parser(_TIME)
    def parse(value: Any) -> float:
        if not 0 < seconds(value) <= most_hours * 3600:
            raise UsageError(f"must be above 0 and at most {most_hours}h, not {text(value)!r}.")
        return float(seconds(value))

    return parse


@_parser(_TIME)
def short_time(value: Any) -> float:
    """A bare 20 could as well be milliseconds."""
    if not word(value)[-1].isalpha():
        raise UsageError(f"needs a unit, as in 20ms or 1.5s; not {text(value)!r:.80}.")
    return float(positive_seconds()(value))


@_parser(_SHARE)
def share(value: Any) -> float:
    match = re.fullmatch(rf"\u00b1?{_NUMBER}\s?(%?)", text(value))
    fraction = float(match[1]) / (100 if match[2] else 1) if match else 1
    if fraction >= 1:
        raise UsageError(f"must be a share such as 2% or 0.02, not {text(value)!r}.")
    return fraction


@_parser(_SHARE)
def positive_share(value: Any) -> float:
    if share(value) < 1e-6:
        raise UsageError(f"must be a share above 0, such as 2%, not {text(value)!r}.")
    return float(share(value))


@_parser({"anyOf": [{"type": "object", "additionalProperties": _TEXT}, several(text).schema]})
def assignments(value: Any) -> dict[str, str]:
    """NAME=VALUE pairs, as a YAML map arrives too. One with no name is kept under the empty one."""
    assigned: dict[str, str] = {}
    for pair in several(text)(value):
        name, item = pair.split("=", 1) if "=" in pair else ("", pair)
        if name.strip().lower() in assigned:
            raise UsageError(f"is given twice{' for ' + name if name else ''}. Keep one.")
        assigned[name.strip().lower()] = text(item)
    return assigned


@_parser(
    {"anyOf": [{"type": "object", "additionalProperties": _size.schema}, several(text).schema]}
)
def axes(value: Any) -> dict[str, int]:
    named = assignments(value)
    if "" in named:
        raise UsageError("write NAME=SIZE, as in sequence_length=128.")
    return {name: _size(size) for name, size in sorted(named.items())}


_PRICE = {"type": "number", "exclusiveMinimum": 0}


@_parser({"anyOf": [{"type": "object", "additionalProperties": _PRICE}, several(text).schema]})
def prices(value: Any) -> dict[str, float]:
    named, found = assignments(value), {}
    if "" in named or "auto" in named:
        raise UsageError("write DEVICE=PRICE, with a decimal point, as in cpu=0.40,cuda=3.00.")
    for name, price in named.items():
        match = re.fullmatch(rf"[$€£]?\s?{_NUMBER}", price)
        if not match or not float(match[1]):
            raise UsageError(f"an hour's price must be a number above 0, not {price!r:.80}.")
        if device(name) in found:
            raise UsageError(f"is given twice for {device(name)}. Keep one.")
        found[device(name)] = float(match[1])
    return found


@_parser({"anyOf": [cores.schema, {"enum": ["socket"]}]})
def instances(value: Any) -> int | str:
    if re.fullmatch("(per[ _-]?)?sockets?", word(value)):
        return "socket"
    try:
        return int(cores(value))
    except UsageError:
        raise UsageError(f"must be a number, or `socket`, not {text(value)!r:.80}.") from None


_COUNT = "[1-9][0-9]{0,5}"
LAYOUT = f"(socket|({_COUNT})-cores?|({_COUNT})-instances?)(?:@({_COUNT}))?"


@_parser({"type": "string", "pattern": f"^{LAYOUT}$"})
def layout(value: Any) -> str:
    name = re.sub(r"\s*@\s*", "@", word(value)).replace(" ", "-").replace("_", "-")
    if not re.fullmatch(LAYOUT, name):
        raise UsageError(
            "must be N-cores, N-instances or socket, with @BATCH if it has a batch of its own, "
            f"as in 4-cores@1; not {text(value)!r:.80}."
        )
    return name


@_parser(several(text).schema)
def partitions(value: Any) -> str:
    if not re.fullmatch(r"[\w.+,-]+", names := ",".join(several(text)(value))):
        raise UsageError(f"must be a partition's name, as `sinfo` lists it; not {names!r:.80}.")
    return names


@_parser({"type": ["integer", "string"], "minimum": 1, "examples": [1, "h100:1"]})
def gpus(value: Any) -> str:
    if not re.fullmatch(rf"([\w.-]+:)?{_COUNT}", text(value)):
        raise UsageError(f"must be N or TYPE:N, as in 1 or h100:1; not {text(value)!r:.80}.")
    return str(text(value))


@_parser(_TIME)
def job_time(value: Any) -> float:
    """A bare 90 is seconds to Fairlap and minutes to Slurm."""
    if found := re.fullmatch(
        r"(?:([0-9]{1,2})-)?([0-9]{1,3}):([0-5][0-9]):([0-5][0-9])", text(value)
    ):
        parts = zip(found.groups("0"), (86400, 3600, 60, 1), strict=True)
        value = f"{sum(int(count) * size for count, size in parts)}s"
    if not word(value)[-1].isalpha():
        raise UsageError(f"must be a time such as 90m, 2h or 02:00:00; not {text(value)!r:.80}.")
    return float(positive_seconds(most_hours=2400)(value))


@_parser({"anyOf": [{"type": "object"}, several(text).schema]})
def sbatch_options(value: Any) -> dict[str, str]:
    """NAME or NAME=VALUE, one to an item, since Slurm's values may hold commas."""
    found = {}
    for item in value if isinstance(value, list | tuple) else [value]:
        match = re.fullmatch(r"-{0,2}([a-z][a-z-]+)(?:=([^\n\r]*))?", text(item))
        if not match:
            raise UsageError(f"write NAME=VALUE, as in account=lab; not {text(item)!r:.80}.")
        if match[1] in ("job-name", "comment", "array", "output", "error", "wait", "clusters"):
            raise UsageError(f"Fairlap follows its jobs by itself, and {match[1]} is in its way.")
        found[match[1]] = match[2] or ""
    return found
