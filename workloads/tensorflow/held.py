"""Ties a Keras model's variables to the fixture's tensors, whose names and axes are PyTorch's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workloads.harness.tensors import Array, Tensors


@dataclass(frozen=True)
class Held:
    """A variable, which holds one of the fixture's tensors with its axes in another order."""

    variable: Any
    shape: tuple[int, ...]
    order: tuple[int, ...]

    def assign(self, values: Array) -> None:
        self.variable.assign(values.transpose(self.order).reshape(self.variable.shape))

    def numpy(self) -> Array:
        values = self.variable.numpy().reshape([self.shape[axis] for axis in self.order])
        return np.asarray(values.transpose(np.argsort(self.order)))


class Holder:
    """Fills variables with the fixture's weights, and remembers in `held` which has which."""

    def __init__(self, weights: Tensors) -> None:
        self.weights = weights
        self.held: dict[str, Held] = {}

    def fill(self, variables: Sequence[Any], *names: str, table: bool = False) -> None:
        """Keras has a matrix's or a kernel's outputs last. A table's axes stay as they are."""
        for variable, name in zip(variables, names, strict=True):
            values = self.weights[name]
            order = tuple(range(values.ndim))
            if values.ndim > 1 and not table:
                order = (*order[2:], 1, 0)
            self.held[name] = Held(variable, values.shape, order)
            self.held[name].assign(values)
