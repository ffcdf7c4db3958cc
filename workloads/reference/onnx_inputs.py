"""Draws valid inputs for an ONNX model."""

import re
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from workloads.harness.tensors import Array, Tensors
from workloads.interchange import graphs
from workloads.reference.onnx_bounds import Limits, input_limits
from workloads.reference.onnx_evaluation import Evaluation

_LENGTH_NAME = r"len(gth)?s?($|[^a-z])"
# The longest length, and the largest divisor, in a model that has no sequence among its inputs.
_SOME_LENGTH = 8


@dataclass(frozen=True)
class Way:
    """How to draw the values that the graph does not restrict."""

    about: str
    # The range of the floats. None stands for normal noise.
    floats: tuple[float, float] | None
    # The lowest and the highest integer. None stands for a rising sequence, as offsets are.
    integers: tuple[int, int] | None
    whole_floats: bool = False


WAYS = (
    Way("normal noise", None, (0, 1)),
    Way("floats between 0 and 1, and the integers 1 and 2", (0.05, 0.95), (1, 2)),
    Way("normal noise, and rising integers", None, None),
    Way("numbers between 1 and 9", (1.1, 9), (1, 9)),
    Way("numbers as large as pixels", (0, 255), (0, 100)),
    Way("negative floats, and ones for the integers", (-4, -0.1), (1, 1)),
    Way("numbers between -100 and 100", (-100, 100), (-100, 100)),
    Way("small whole numbers", (0, 3), (0, 2), whole_floats=True),
    Way("floats close to zero, and zeros for the integers", (-0.01, 0.01), (0, 0)),
)


def _measured_size(inputs: list[onnx.ValueInfoProto], shapes: dict[str, list[int]]) -> int:
    """The size of the first dynamic axis that is not the batch, or else of a second axis."""
    sequences = [value for value in inputs if not re.search(_LENGTH_NAME, value.name.lower())]
    dynamic = [
        shapes[value.name][index]
        for value in sequences
        for index, axis in enumerate(value.type.tensor_type.shape.dim)
        if index and axis.dim_value <= 0 and "batch" not in axis.dim_param.lower()
    ]
    second = [size for value in sequences for size in shapes[value.name][1:2]]
    return next((size for size in (*dynamic, *second) if size > 1), _SOME_LENGTH)


def _declared_shapes(graph: onnx.GraphProto) -> dict[str, list[int]]:
    shapes = {
        value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in graph.output
    }
    return {name: shape for name, shape in shapes.items() if shape and min(shape) > 0}


def _rising(shape: tuple[int, ...], end: int, random: np.random.Generator) -> Array:
    """Offsets from 0 into `end` items, with no empty part if there are enough items."""
    count = int(np.prod(shape))
    starts = random.choice(np.arange(1, max(end, 2)), count - 1, replace=count > end)
    return np.concatenate([[0], np.sort(starts)]).reshape(shape)


class Inputs:
    def __init__(
        self, model: onnx.ModelProto, shapes: dict[str, list[int]], evaluation: Evaluation
    ) -> None:
        """`model` must still have its dynamic axes, and `shapes` gives their sizes."""
        values = graphs.inputs(model)
        self._example = {
            value.name: np.ones(
                shapes[value.name],
                helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type),
            )
            for value in values
        }
        longest = _measured_size(values, shapes)
        self._lengths = [name for name in self._example if self._is_named(name, _LENGTH_NAME)]
        known = {
            name: Limits(np.ones(shape), np.full(shape, float(longest)), np.ones(shape, bool))
            for name in self._lengths
            for shape in [shapes[name]]
        }
        declared = _declared_shapes(model.graph)
        self._limits = input_limits(evaluation, self._example, known, declared, longest)

    def _is_named(self, name: str, pattern: str) -> bool:
        """Whether an input of integers has such a name."""
        return self._example[name].dtype.kind in "iu" and bool(re.search(pattern, name.lower()))

    def _is_mask(self, name: str) -> bool:
        limits = self._limits.get(name)
        is_index = limits is not None and bool((limits.whole & (limits.high > 1)).any())
        return "mask" in name.lower() and self._example[name].ndim > 0 and not is_index

    @property
    def have_settings(self) -> bool:
        """Whether some input is a setting, such as a shape, that was given a value here."""
        return any((limits.low == limits.high).any() for limits in self._limits.values())

    def drawn(self, way: Way, random: np.random.Generator) -> Tensors:
        return {
            name: np.asarray(self._input(name, way, random)).astype(example.dtype)
            for name, example in self._example.items()
        }

    def _input(self, name: str, way: Way, random: np.random.Generator) -> Array:
        example, limits = self._example[name], self._limits.get(name)
        shape = example.shape
        if self._is_mask(name):
            lengths = random.integers((shape[-1] + 1) // 2, shape[-1] + 1, [*shape[:-1], 1])
            return np.asarray(np.arange(shape[-1]) < lengths)
        if self._is_named(name, "offset") and example.ndim == 1:
            return _rising(shape, self._item_count(name), random)
        if limits is None:
            return self._free(name, way, random)
        bounded = np.isfinite(limits.low)
        low, high = (np.where(bounded, bound, 0) for bound in (limits.low, limits.high))
        if example.dtype.kind == "u":
            low, high = low.clip(0), high.clip(0)
        whole = limits.whole | (example.dtype.kind != "f")
        first = np.ceil(low)
        values = random.integers(first, np.maximum(first, np.floor(high)) + 1, shape)
        if not whole.all():
            values = np.where(whole, values, random.uniform(low, high, shape))
        if name in self._lengths:
            # A padded batch is as long as its longest sample, which some graphs rely on.
            values = np.where(np.arange(example.size).reshape(shape), values, high)
        return values if bounded.all() else np.where(bounded, values, self._free(name, way, random))

    def _item_count(self, offsets: str) -> int:
        """The length of the list that the offsets divide."""
        others = (value for name, value in self._example.items() if name != offsets)
        return max((len(value) for value in others if value.ndim), default=_SOME_LENGTH)

    def _free(self, name: str, way: Way, random: np.random.Generator) -> Array:
        dtype, shape = self._example[name].dtype, self._example[name].shape
        if dtype.kind == "f":
            values = (
                random.uniform(*way.floats, shape) if way.floats else random.standard_normal(shape)
            )
            return np.floor(values) if way.whole_floats else values
        if dtype.kind == "b":
            return random.integers(0, 2, shape)
        if self._is_named(name, "position") and shape:
            return np.broadcast_to(np.arange(shape[-1]), shape)
        if way.integers is None:
            return _rising(shape, self._item_count(name), random)
        extremes = np.iinfo(dtype)
        # Bytes are taken for pixels, or for quantised values.
        is_bytes = dtype.itemsize == 1 and way is WAYS[0]
        low, high = (extremes.min, extremes.max) if is_bytes else way.integers
        return random.integers(max(low, extremes.min), high + 1, shape)
