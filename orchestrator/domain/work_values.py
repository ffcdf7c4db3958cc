"""The values that describe work: sizes, precisions, devices and layouts."""

import re
from typing import Any

from orchestrator.domain import registry
from orchestrator.domain.errors import UsageError, unknown
from orchestrator.domain.values import (
    COUNT,
    NUMBER,
    Parser,
    assignments,
    choice,
    parser,
    several,
    text,
    whole,
    word,
)

PRECISIONS = ("fp32", "fp32-strict", "bf16", "fp16", "bf32", "int8", "int4")
_PRECISION_NAMES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}
_side = whole(1, 8192)
_size = whole(1, 10**9)
cores = whole(1, 4096)


@parser({**_side.schema, "type": ["integer", "string"], "pattern": "^(.+=)?[0-9]+(x[0-9]+)?$"})
def image_size(value: Any) -> int | str:
    """Parses 224 or 224x224 to a number. MODEL=224, which is for one model, stays text."""
    model, _, side = word(value).rpartition("=")
    width, cross, height = side.replace("\u00d7", "x").partition("x")
    if cross and width.strip() != height.strip():
        raise UsageError(f"images are square: give one side, such as 224, not {text(value)!r}.")
    return f"{model.strip()}={_side(width)}" if model else int(_side(width))


_PRECISION = {"type": "string", "pattern": f"^((cpu|cuda)=)?({'|'.join(PRECISIONS)}|both)$"}


@parser(several(Parser(word, _PRECISION)).schema)
def precisions(value: Any) -> list[str]:
    """A precision that is written DEVICE=PRECISION is for that kind of device alone."""
    names: list[str] = []
    for given in several(word)(value):
        kind, _, name = (part.strip() for part in given.rpartition("="))
        prefix = choice("cpu", "cuda")(re.sub("^gpu$", "cuda", kind)) + "=" if kind else ""
        name = _PRECISION_NAMES.get(name, name)
        if name not in (*PRECISIONS, "both"):
            raise unknown("precision", name, (*PRECISIONS, "both"))
        meant = ["fp32", "bf16"] if name == "both" else [name]
        names += [prefix + precision for precision in meant]
    return list(dict.fromkeys(names))


_tasks = several(choice(*registry.TASK_NAMES))
tasks = Parser(lambda value: ",".join(_tasks(value)), _tasks.schema)
_count = whole(1, 1_000_000)


@parser({"anyOf": [_count.schema, {"enum": ["max"]}]})
def batch(value: Any) -> int | str:
    return "max" if word(value) == "max" else int(_count(value))


_BYTES = {"": 1} | {
    prefix + binary: (1024 if binary else 1000) ** power
    for power, prefix in enumerate("kmg", 1)
    for binary in ("", "i")
}


@parser({"type": ["integer", "string"], "examples": [4096, "1MB", "256MiB"]})
def byte_size(value: Any) -> int:
    """A number of bytes that holds a whole number of fp32 values."""
    match = re.fullmatch(rf"{NUMBER}\s?([kmg]i?)?b?", word(value))
    size = round(float(match[1]) * _BYTES[match[2] or ""]) if match else 0
    if not 4 <= size <= 2**34 or size % 4:
        raise UsageError(
            "must be a multiple of 4 bytes, up to 16GiB, as in 4096, 1MB or 256MiB; "
            f"not {text(value)!r:.80}."
        )
    return size


_DEVICE = r"auto|cpu|cuda(:[0-9]{1,3})?"


@parser({"type": "string", "pattern": f"^({_DEVICE})$"})
def device(value: Any) -> str:
    name = re.sub(r"^gpu\b", "cuda", word(value))
    if not re.fullmatch(_DEVICE, name):
        raise unknown("device", text(value), ("auto", "cpu", "cuda", "cuda:N"))
    return name


_sizes = several(_size)


@parser(
    {"anyOf": [{"type": "object", "additionalProperties": _sizes.schema}, several(text).schema]}
)
def axes(value: Any) -> dict[str, int | list[int]]:
    """NAME=SIZE pairs. Sizes that follow a pair, as in n=32,128, belong to its axis too."""
    typed: dict[str, list[str]] = {}
    for item in several(text, repeats=True)(value):
        name, is_pair, size = item.rpartition("=")
        name = name.strip().lower()
        if name in typed:
            raise UsageError(f"is given twice for {name}. To sweep, write {name}=SIZE,SIZE.")
        if name:
            typed[name] = [size]
        elif typed and not is_pair and size.isdigit():
            typed[next(reversed(typed))].append(size)
        else:
            raise UsageError("write NAME=SIZE, as in sequence_length=128.")
    sizes = {name: _sizes(given) for name, given in sorted(typed.items())}
    return {name: given if given[1:] else given[0] for name, given in sizes.items()}


PLACEMENTS = ("resident", "host")


@parser(several(text).schema)
def inputs(value: Any) -> list[str]:
    """Any of the placements, in any letter case, and at most one path of real data."""
    given = [item.lower() if item.lower() in PLACEMENTS else item for item in several(text)(value)]
    paths = [item for item in given if item not in PLACEMENTS]
    if paths[1:]:
        raise UsageError(f"takes one file or folder, not both {paths[0]} and {paths[1]}. Keep one.")
    return list(dict.fromkeys(given))


_PRICE = {"type": "number", "exclusiveMinimum": 0}


@parser({"anyOf": [{"type": "object", "additionalProperties": _PRICE}, several(text).schema]})
def prices(value: Any) -> dict[str, float]:
    named, by_device = assignments(value), {}
    if "" in named or "auto" in named:
        raise UsageError("write DEVICE=PRICE, with a decimal point, as in cpu=0.40,cuda=3.00.")
    for name, price in named.items():
        match = re.fullmatch(rf"[$€£]?\s?{NUMBER}", price)
        if not match or not float(match[1]):
            raise UsageError(f"an hour's price must be a number above 0, not {price!r:.80}.")
        if device(name) in by_device:
            raise UsageError(f"is given twice for {device(name)}. Keep one.")
        by_device[device(name)] = float(match[1])
    return by_device


@parser({"anyOf": [cores.schema, {"enum": ["socket"]}]})
def instances(value: Any) -> int | str:
    if re.fullmatch("(per[ _-]?)?sockets?", word(value)):
        return "socket"
    try:
        return int(cores(value))
    except UsageError:
        raise UsageError(f"must be a number, or `socket`, not {text(value)!r:.80}.") from None


LAYOUT = f"(socket|1-socket|({COUNT})-cores?|({COUNT})-instances?)(?:@({COUNT}))?"


@parser({"type": "string", "pattern": f"^{LAYOUT}$"})
def layout(value: Any) -> str:
    name = re.sub(r"\s*@\s*", "@", word(value)).replace(" ", "-").replace("_", "-")
    if not re.fullmatch(LAYOUT, name):
        raise UsageError(
            "must be N-cores, N-instances or socket (1-socket leaves the other sockets idle), with "
            f"@BATCH if it has a batch of its own, as in 4-cores@1; not {text(value)!r:.80}."
        )
    return name
