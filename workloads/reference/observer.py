"""An fp32 pass of the reference that also notes what the model does on its way."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from workloads.harness.tensors import Array
from workloads.reference.arithmetic import Arithmetic

_SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal
# Denormals are counted among about this many values of each operand.
_SAMPLED = 10_000
# The share of an operand's values from which denormals slow a processor measurably.
_DENORMAL_SHARE = 0.01


@dataclass(frozen=True)
class Selection:
    """One call of an operator such as top-k: the indices that it chose along an axis."""

    scores: Array
    axis: int
    indices: Array
    ordered: bool


def has_denormals(values: Array) -> bool:
    if values.dtype.kind != "f" or not values.size:
        return False
    # An odd step does not keep to one column of a matrix whose width is a power of two.
    sizes = np.abs(values.flat[:: values.size // _SAMPLED | 1])
    return bool(np.mean((sizes > 0) & (sizes < _SMALLEST_NORMAL)) > _DENORMAL_SHARE)


class Observer(Arithmetic):
    reads_operands = True

    def __init__(self) -> None:
        super().__init__()
        self.selections: list[Selection] = []
        self.met_unordered = self.met_filter = False
        # Which of "weights" and "activations" held denormal numbers.
        self.denormals: set[str] = set()

    def operands(self, site: Hashable, x: Array, y: Array, axis: int | None) -> tuple[Array, Array]:
        for operand, kind in (
            (x, "activations"),
            (y, "activations" if axis is None else "weights"),
        ):
            if has_denormals(operand):
                self.denormals.add(kind)
        return x, y

    def select(
        self, scores: Array, axis: int, choose: Callable[[Array], Array], ordered: bool = True
    ) -> Array:
        indices = choose(scores)
        self.selections.append(
            Selection(scores.copy(), axis % scores.ndim, indices.copy(), ordered)
        )
        return indices

    def note_unordered(self) -> None:
        self.met_unordered = True

    def note_filter(self) -> None:
        self.met_filter = True
