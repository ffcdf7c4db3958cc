"""What the programs that expose layers share: their request, and the files that they write."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workloads.harness import program, tensors
from workloads.harness.adapter import Job
from workloads.harness.channel import Channel, folder
from workloads.harness.tensors import Tensors
from workloads.reference import magnitudes
from workloads.reference.arithmetic import EMULATED, EXACT, Arithmetic, EightBit


@dataclass(frozen=True)
class Request:
    """The contents of request.json."""

    action: str
    # The output that is wrong, and the fixture's input for which it is.
    output: str
    input: str
    # The arithmetic whose rounding is expected.
    arithmetic: str
    # The positions of the layers to choose from, without `stop`. None stands for the end.
    start: int
    stop: int | None
    # How many values to expose at once, unless one layer alone has more.
    most_values: int
    # For an action that follows `reference`, the keys of the layers that it chose.
    keys: list[str]


@dataclass(frozen=True)
class Layer:
    """One intermediate value of a model."""

    key: str
    # Completes the sentence "The first wrong value is ...".
    description: str
    # The name of the module or the node, and its class or operator.
    name: str
    kind: str
    size: int


def chosen(layers: Sequence[Layer], request: Request) -> list[int]:
    """The positions of all requested layers if they fit, and else of evenly spaced ones."""
    positions = range(len(layers))[request.start : request.stop]
    total = sum(layers[position].size for position in positions)
    if total <= request.most_values:
        return list(positions)
    count = max(1, len(positions) * request.most_values // total)
    return sorted({positions[(n + 1) * len(positions) // (count + 1)] for n in range(count)})


def _emulated(compute: Callable[[Arithmetic], Tensors], name: str) -> Tensors:
    if name in EMULATED:
        return compute(EMULATED[name])
    eight_bit = EightBit()
    compute(eight_bit)
    eight_bit.calibrating = False
    return compute(eight_bit)


def write_reference(
    request: Request,
    layers: Sequence[Layer],
    positions: list[int],
    compute: Callable[[Arithmetic], Tensors],
    last: Layer | None = None,
) -> None:
    """Writes the chosen layers' exact values, what rounding changes in them, and layers.json.

    `last` is the layer that gives the wrong output itself, if one does.
    """
    exact, emulated = compute(EXACT), _emulated(compute, request.arithmetic)
    reference, rounding, exposed = {}, {}, []
    for position in (position for position in positions if layers[position].key in exact):
        key, details = layers[position].key, {"position": position}
        values = reference[key] = magnitudes.with_infinite_masks(
            np.asarray(exact[key], np.float64), request.arithmetic
        )
        facts: dict[str, Any] = {"is_real": exact[key].dtype.kind == "f", "rounding_error": 0}
        if key in emulated and emulated[key].shape == values.shape:
            with np.errstate(invalid="ignore", over="ignore"):
                change = np.asarray(emulated[key] - values, np.float32)
            rounding[key] = np.nan_to_num(change, nan=0, posinf=0, neginf=0)
            facts["rounding_error"] = magnitudes.output_error(values + rounding[key], values)
        large = {"large_above": magnitudes.large_above(values)}
        exposed.append(vars(layers[position]) | details | facts | large)
    out = folder("out")
    tensors.write(out / "reference.safetensors", reference)
    tensors.write(out / "rounding.safetensors", rounding)
    listing = {"count": len(layers), "exposed": exposed, "last": last and vars(last)}
    (out / "layers.json").write_text(json.dumps(listing), encoding="utf-8")


def write_values(compute: Callable[[Tensors], Tensors], job: Job) -> None:
    """Writes what `compute` gives for the inputs a and b, as a worker would."""
    for which in "ab":
        values = {name: tensors.as_output(v) for name, v in compute(job.inputs(which)).items()}
        tensors.write(folder("out") / f"values-{which}.safetensors", values)


def serve(actions: dict[str, Callable[[Job, Request], None]]) -> int:
    def work(channel: Channel) -> None:
        text = (folder("out") / "request.json").read_text(encoding="utf-8")
        request = Request(**json.loads(text))
        actions[request.action](program.job(), request)
        channel.reply("probed")

    return program.run(work)
