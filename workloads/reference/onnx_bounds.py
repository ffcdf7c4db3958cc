"""Finds the valid values of each element of an ONNX model's inputs, from what the graph does.

Each element of the inputs gets a number. The numbers go through the operators that only move values
around, so where an operand must lie within bounds, they tell which elements that applies to. This
is how each column of a table of features finds the embedding that it indexes.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from workloads.harness.adapter import UnsupportedError
from workloads.harness.tensors import Array, Tensors
from workloads.reference.arithmetic import EMULATED
from workloads.reference.onnx_evaluation import Evaluation
from workloads.reference.onnx_nodes import Values
from workloads.reference.onnx_operands import RULES, Bounds, Use
from workloads.reference.subject import RefusalError

# The operators that hand values on, and which of their operands those come from.
_MOVING = dict.fromkeys(
    (
        *("Cast", "CastLike", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand"),
        *("Slice", "Split", "Gather", "Transpose", "Tile"),
    ),
    slice(1),
) | {"Concat": slice(None), "Where": slice(1, 3)}
_NO_ELEMENT = -1


@dataclass
class Limits:
    """The bounds of each element of one input. They are infinite where any value will do."""

    low: Array
    high: Array
    whole: Array

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Limits":
        return cls(np.full(shape, -np.inf), np.full(shape, np.inf), np.zeros(shape, bool))

    def narrow(self, places: Array, low: Array, high: Array, whole: bool) -> None:
        """Narrows the bounds at these flat positions, except where no value would be left."""
        new_low, new_high = self.low.copy(), self.high.copy()
        np.maximum.at(new_low.reshape(-1), places, low)
        np.minimum.at(new_high.reshape(-1), places, high)
        possible = new_low <= new_high
        self.low = np.where(possible, new_low, self.low)
        self.high = np.where(possible, new_high, self.high)
        self.whole.reshape(-1)[places] |= whole


@dataclass(frozen=True)
class _Origin:
    """For each element of a tensor, the number of the input's element, and what was added to it."""

    numbers: Array
    added: Array


def _handed_on(node: onnx.NodeProto, constants: set[str]) -> list[str]:
    """The operands whose values reach the node's outputs, unchanged but for an added constant."""
    if node.op_type in ("Add", "Sub") and node.input[1] in constants:
        return [node.input[0]]
    if node.op_type == "Add" and node.input[0] in constants:
        return [node.input[1]]
    return list(node.input[_MOVING.get(node.op_type, slice(0))])


def _restricted(evaluation: Evaluation) -> set[str]:
    """The tensors whose values reach an operand for which there is a rule."""
    names: set[str] = set()
    for node in reversed(evaluation.nodes):
        rules = RULES.get(node.op_type, {})
        names.update(name for position, name in enumerate(node.input) if position in rules)
        if not names.isdisjoint(node.output):
            names.update(_handed_on(node, evaluation.constants))
    return names - {""}


class _Tracer:
    def __init__(
        self, evaluation: Evaluation, example: Tensors, limits: dict[str, Limits], longest: int
    ) -> None:
        self._evaluation, self._example = evaluation, example
        self._limits, self._longest = limits, longest
        self._known: Values = dict(example)
        self._origins: dict[str, _Origin] = {}
        self._first_numbers, first = {}, 0
        for name in limits:
            numbers = first + np.arange(example[name].size).reshape(example[name].shape)
            self._origins[name] = _Origin(np.asarray(numbers), np.zeros(example[name].shape))
            self._first_numbers[name], first = first, first + example[name].size

    def _value(self, name: str) -> Any:
        if name and name not in self._known:
            self._known |= self._evaluation.run(self._known, EMULATED["fp32"], [name])
        return self._known.get(name)

    def restrict(self, node: onnx.NodeProto, position: int, declared: list[int] | None) -> None:
        name, operands = node.input[position], dict(enumerate(node.input))
        if name not in self._origins:
            return
        use = Use(
            node,
            self._value(name),
            lambda other: self._value(operands.get(other, "")),
            lambda other: operands[other] in self._evaluation.constants,
            declared,
            self._longest,
        )
        if bounds := RULES[node.op_type][position](use):
            self._narrow(self._origins[name], bounds)

    def _narrow(self, origin: _Origin, bounds: Bounds) -> None:
        shape = origin.numbers.shape
        low, high = (
            np.broadcast_to(np.squeeze(bound), shape) - origin.added
            for bound in (bounds.low, bounds.high)
        )
        for name, limits in self._limits.items():
            places = origin.numbers - self._first_numbers[name]
            inside = (places >= 0) & (places < limits.low.size)
            limits.narrow(places[inside], low[inside], high[inside], bounds.whole)
            example = self._example[name]
            valid = np.asarray(np.clip(example, limits.low, limits.high)).astype(example.dtype)
            if not np.array_equal(valid, example):
                # What was computed from the earlier example may have other shapes now.
                self._example[name] = valid
                self._known = dict(self._example)

    def hand_on(self, node: onnx.NodeProto) -> None:
        moved = _handed_on(node, self._evaluation.constants)
        if self._origins.keys().isdisjoint(moved):
            return
        if node.op_type in ("Cast", "CastLike"):
            self._origins[node.output[0]] = self._origins[moved[0]]
            return
        given = {name: self._value(name) for name in node.input if name and name not in moved}
        origins = {name: self._origins.get(name) or self._foreign(name) for name in moved}
        if node.op_type in ("Add", "Sub"):
            (origin,), (constant,) = origins.values(), given.values()
            total = origin.added + constant if node.op_type == "Add" else origin.added - constant
            numbered = np.broadcast_to(origin.numbers, np.shape(total))
            self._origins[node.output[0]] = _Origin(numbered, np.asarray(total))
            return
        numbers = self._evaluation.compute(node, given | {n: o.numbers for n, o in origins.items()})
        added = self._evaluation.compute(node, given | {n: o.added for n, o in origins.items()})
        self._origins |= dict(zip(node.output, map(_Origin, numbers, added), strict=True))

    def _foreign(self, name: str) -> _Origin:
        shape = self._value(name).shape
        return _Origin(np.full(shape, _NO_ELEMENT), np.zeros(shape))


def input_limits(
    evaluation: Evaluation,
    example: Tensors,
    known: dict[str, Limits],
    declared: dict[str, list[int]],
    longest: int,
) -> dict[str, Limits]:
    """The limits of those inputs that have any. They lie within the limits that are `known`.

    `example` has a value for each input, and `declared` the shapes of the model's outputs.
    """
    restricted = _restricted(evaluation)
    limits = {name: Limits.none(example[name].shape) for name in example if name in restricted}
    limits |= known
    tracer = _Tracer(evaluation, dict(example), limits, longest)
    # Where the example does not get as far as a node, its operands stay free. If the inputs that
    # are drawn fail there too, the reference's own run says why.
    unreached = suppress(RefusalError, UnsupportedError, ValueError, IndexError)
    for node in evaluation.nodes:
        for position in RULES.get(node.op_type, {}).keys() & range(len(node.input)):
            with unreached:
                tracer.restrict(node, position, declared.get(node.output[0]))
        if not restricted.isdisjoint(node.output):
            with unreached:
                tracer.hand_on(node)
    return {name: found for name, found in limits.items() if np.isfinite(found.low).any()}
