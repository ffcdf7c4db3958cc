"""Which values are valid for those operands of ONNX's operators that do not take just any."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike

from workloads.harness.tensors import Array
from workloads.interchange import graphs

# The size that is given to an axis which an input creates, if the file does not declare it.
_SOME_SIZE = 8


@dataclass(frozen=True)
class Bounds:
    """The lowest and the highest valid value, for all of an operand or for each element."""

    low: ArrayLike
    high: ArrayLike
    whole: bool = True


@dataclass(frozen=True)
class Use:
    """One operand of one node, which is taken from the model's inputs."""

    node: onnx.NodeProto
    operand: Array
    # Computes the node's operand at a position, or gives None if the node has none there.
    other: Callable[[int], Any]
    # Whether the node's operand at a position is the same for all inputs.
    is_constant: Callable[[int], bool]
    # The shape that the file declares for the node's output, if that is known in full.
    declared: list[int] | None
    # The size of the axis that a length among the model's inputs most likely measures.
    longest: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the node's first operand."""
        return tuple(self.other(0).shape)

    @property
    def count(self) -> int:
        return int(self.operand.size)

    def attribute(self, name: str, default: Any) -> Any:
        return graphs.attributes(self.node).get(name, default)

    def declared_or(self, sizes: ArrayLike) -> Bounds:
        """The last sizes of the declared output, one for each element, or else `sizes`."""
        fits = self.declared is not None and 0 < self.count <= len(self.declared)
        return _exactly(self.declared[-self.count :] if self.declared and fits else sizes)


Rule = Callable[[Use], Bounds | None]


def _exactly(values: ArrayLike) -> Bounds:
    return Bounds(values, values, whole=False)


def _always(value: float) -> Rule:
    return lambda _: _exactly(value)


def _between(low: float, high: float) -> Rule:
    return lambda use: Bounds(low, high, whole=False) if use.operand.dtype.kind == "f" else None


def _index_into(position: int, axis: int) -> Rule:
    return lambda use: Bounds(0, use.other(position).shape[axis] - 1)


def _index(use: Use) -> Bounds:
    return Bounds(0, use.shape[use.attribute("axis", 0)] - 1)


def _coordinates(use: Use) -> Bounds:
    sizes = use.shape[use.attribute("batch_dims", 0) :][: use.operand.shape[-1]]
    return Bounds(0, np.array(sizes) - 1)


def _length(attribute: str, default: int) -> Rule:
    return lambda use: Bounds(1, use.shape[use.attribute(attribute, default)])


def _compared_with(position: int) -> Rule:
    """A length is compared with the positions 0, 1, 2 and so on, to make a mask."""

    def bounds(use: Use) -> Bounds | None:
        positions = np.unique(use.other(position) if use.is_constant(position) else [])
        counts_up = len(positions) > 1 and np.array_equal(positions, np.arange(len(positions)))
        return Bounds(1, len(positions)) if counts_up else None

    return bounds


def _divisor(use: Use) -> Bounds:
    return Bounds(1, use.longest, whole=False)


def _base(use: Use) -> Bounds | None:
    """Only a positive number has every power."""
    if use.is_constant(1) and np.all(use.other(1) % 1 == 0) and np.all(use.other(1) >= 0):
        return None
    return Bounds(0.1, 4, whole=False)


def _last_axes(use: Use) -> Bounds:
    return _exactly(np.arange(-use.count, 0))


def _axes_of_size_one(use: Use) -> Bounds:
    return _exactly(np.flatnonzero(np.equal(use.shape, 1))[: use.count])


def _new_shape(use: Use) -> Bounds:
    if use.declared and len(use.declared) == use.count:
        return _exactly(use.declared)
    first = [*use.shape, *[1] * use.count][: use.count - 1]
    return _exactly([*first, math.prod(use.shape[len(first) :])])


def _even_parts(use: Use) -> Bounds:
    size = use.shape[use.attribute("axis", 0)]
    return _exactly([len(part) for part in np.array_split(range(size), use.count)])


def _scales(use: Use) -> Bounds:
    """Doubles the spatial axes."""
    return _exactly([1 if axis < min(2, use.count - 2) else 2 for axis in range(use.count)])


def _resized(use: Use) -> Bounds:
    axes = use.attribute("axes", list(range(use.count)))
    return _exactly(np.take(use.declared or use.shape, axes))


def _ends(use: Use) -> Bounds:
    has_fixed_axes = use.other(3) is not None and use.is_constant(3)
    return _exactly(np.take(use.shape, use.other(3) if has_fixed_axes else range(use.count)))


def _pads(use: Use) -> Bounds:
    """One place at each end of the last axis."""
    return _exactly(np.tile(np.arange(use.count // 2)[::-1] == 0, 2).astype(int))


def _grid_size(use: Use) -> Bounds:
    return _exactly([use.shape[0], *[_SOME_SIZE] * (use.count - 1)])


def _top_k(use: Use) -> Bounds:
    axis = use.attribute("axis", -1)
    return _exactly(use.declared[axis] if use.declared else min(5, use.shape[axis]))


_POSITIVE, _SCALE = _between(0.1, 4), _between(0.01, 0.05)
_INSIDE_ONE = _between(-0.95, 0.95)
_REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
_COMPARISONS = ("Less", "LessOrEqual", "Greater", "GreaterOrEqual")

# By operator, and then by the operand's position.
RULES: dict[str, dict[int, Rule]] = {
    # Indices.
    **{name: {1: _index} for name in ("Gather", "GatherElements", "Scatter", "ScatterElements")},
    **{name: {1: _coordinates} for name in ("GatherND", "ScatterND")},
    "GatherBlockQuantized": {1: _index_into(0, 0)},
    "EmbedLayerNormalization": {0: _index_into(2, 0), 1: _index_into(4, 0)},
    "NegativeLogLikelihoodLoss": {1: _index_into(0, 1), 2: _POSITIVE},
    "SoftmaxCrossEntropyLoss": {1: _index_into(0, 1), 2: _POSITIVE},
    "RotaryEmbedding": {3: _index_into(1, 0)},
    "RoiAlign": {1: lambda use: Bounds([0, 0, 2, 2], [1, 1, 6, 6], False), 2: _index_into(0, 0)},
    "OneHot": {
        0: lambda use: Bounds(0, use.other(1) - 1 if use.is_constant(1) else _SOME_SIZE - 1),
        1: _always(_SOME_SIZE),
    },
    # Lengths.
    **{name: {4: _length("layout", 0)} for name in ("LSTM", "GRU", "RNN")},
    "ReverseSequence": {1: _length("time_axis", 0)},
    **{name: {0: _compared_with(1), 1: _compared_with(0)} for name in _COMPARISONS},
    # Functions that are defined for only some numbers.
    **{name: {0: _POSITIVE} for name in ("Sqrt", "Log", "Log1p")},
    **{name: {0: _INSIDE_ONE} for name in ("Acos", "Asin", "Atanh")},
    **{name: {1: _divisor} for name in ("Div", "Mod")},
    "Reciprocal": {0: _divisor},
    "Bernoulli": {0: _between(0.05, 0.95)},
    "Acosh": {0: _between(1.1, 4)},
    "Pow": {0: _base, 1: lambda _: Bounds(0, 3, whole=False)},
    "BitShift": {1: lambda _: Bounds(0, 7)},
    "BatchNormalization": {4: _POSITIVE},
    **{name: {1: _SCALE} for name in ("QuantizeLinear", "DequantizeLinear")},
    **{n: {1: _SCALE, 4: _SCALE, 6: _POSITIVE} for n in ("QLinearConv", "QLinearMatMul")},
    # Shapes, axes and other settings, which are the same for every batch.
    **{f"Reduce{name}": {1: _last_axes} for name in _REDUCTIONS},
    **{name: {1: _last_axes} for name in ("Unsqueeze", "CumSum", "CumProd")},
    "ReduceLogSum": {0: _POSITIVE, 1: _last_axes},
    "Squeeze": {1: _axes_of_size_one},
    "Reshape": {1: _new_shape},
    "Expand": {1: lambda use: use.declared_or(1)},
    "ConstantOfShape": {0: lambda use: use.declared_or(_SOME_SIZE)},
    "CenterCropPad": {1: _resized},
    "Tile": {1: _always(2)},
    "Split": {1: _even_parts},
    "TopK": {1: _top_k},
    "AffineGrid": {1: _grid_size},
    "MaxUnpool": {2: _resized},
    "Slice": {
        1: _always(0),
        2: _ends,
        3: lambda use: _exactly(np.arange(use.count)),
        4: _always(1),
    },
    "Pad": {1: _pads, 3: _last_axes},
    "Range": {2: _always(1)},
    "Resize": {1: lambda use: _exactly(np.repeat([0, 1], use.count // 2)), 2: _scales, 3: _resized},
    "Upsample": {1: _scales},
    "Clip": {1: _always(-1), 2: _always(1)},
    "Dropout": {1: _always(0.5), 2: _always(False)},
    "NonMaxSuppression": {2: _always(10), 3: _always(0.5), 4: _always(0)},
    "DFT": {2: _always(-2)},
}
