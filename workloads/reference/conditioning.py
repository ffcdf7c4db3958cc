"""Tells rounding apart from other differences between a model's fp32 and float64 outputs."""

from collections.abc import Hashable

import numpy as np

from workloads.harness.tensors import Array, Tensors
from workloads.reference import magnitudes
from workloads.reference.arithmetic import Arithmetic

# A gap between fp32 and float64 is looked into from this size on.
WIDE_GAP = 3e-3
# It is no rounding if it is this many times the change that other roundings cause.
_BEYOND_ROUNDING = 30


class Jittered(Arithmetic):
    """fp32 with other roundings: the operands of matrix multiplications move in their last bits."""

    reads_operands = True

    def __init__(self) -> None:
        super().__init__()
        self._random = np.random.default_rng(0)

    def moved(self, values: Array) -> Array:
        """Whole numbers, such as those of a mask, stay as they are."""
        if values.dtype != np.float32:
            return values
        factors = 1 + self._random.integers(-2, 3, values.shape, np.int8) * np.float32(2**-23)
        return np.where(values == np.round(values), values, values * factors)

    def operands(self, site: Hashable, x: Array, y: Array, axis: int | None) -> tuple[Array, Array]:
        return self.moved(x), y


def pure_noise(single: Tensors, exact: Tensors) -> set[str]:
    """The outputs that are zero but for rounding, such as the mean of normalised values."""
    return {
        name
        for name, values in single.items()
        if values.dtype.kind == "f"
        and values.shape == exact[name].shape
        and np.abs(values).max(initial=0) < 1e-4
        and magnitudes.output_error(values, exact[name]) > 0.3
    }


def differs_in_float64(gap: float, single: Tensors, jittered: Tensors) -> bool:
    """Whether the model computes something else in float64, which is then no reference for it.

    That happens if it adds -1e9 to a score to erase it, or asks for its type's epsilon.
    """
    return gap > _BEYOND_ROUNDING * magnitudes.rounding_error(jittered, single)
