"""What a worker and the fixture maker share in order to measure quality.

The fixture holds batches of real samples, and says which outputs are judged. Of each output only
what the judgement needs is kept, since a language model's scores for all samples take gigabytes.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from workloads.harness import tensors
from workloads.harness.channel import folder
from workloads.harness.tensors import Array, Tensors

INPUTS, INSTRUCTIONS = "inputs-quality.safetensors", "quality.json"
# The class of a position whose scores hold a NaN.
NO_CLASS = -1


@dataclass(frozen=True)
class Kept:
    """What is kept of one output."""

    # The number of samples in a pass.
    rows: int
    # The axis that holds a score for each class. If it is set, only the top class is kept.
    class_axis: int | None = None
    # Only every nth of a sample's values is kept.
    step: int = 1

    def thinned(self, values: Array) -> Array:
        """A copy with one row for each sample."""
        return values.reshape(self.rows, -1)[:, :: self.step].copy()

    def of(self, output: Array) -> Array:
        if self.class_axis is None:
            return self.thinned(output)
        is_nan = np.isnan(output).any(self.class_axis)
        return self.thinned(np.where(is_nan, NO_CLASS, output.argmax(self.class_axis)))


def is_asked_for() -> bool:
    return (folder("fixture") / INSTRUCTIONS).exists()


def evaluate(run_pass: Callable[[Tensors], Mapping[str, Array]]) -> Tensors:
    """Runs every batch, and returns what is kept of each judged output, with a row a sample."""
    instructions = json.loads((folder("fixture") / INSTRUCTIONS).read_text(encoding="utf-8"))
    kept = {name: Kept(**fields) for name, fields in instructions["outputs"].items()}
    stacked = tensors.read(folder("fixture") / INPUTS)
    parts: dict[str, list[Array]] = {name: [] for name in kept}
    for index in range(instructions["batches"]):
        outputs = run_pass({name: batches[index, ...] for name, batches in stacked.items()})
        for name, rows in parts.items():
            rows.append(kept[name].of(outputs[name]))
    return {name: np.concatenate(rows)[: instructions["samples"]] for name, rows in parts.items()}
