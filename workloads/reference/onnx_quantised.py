"""Emulates how a correct engine's answer may differ on a file that is quantised already.

Engines fuse and reorder the steps between two quantisers, so a value near the middle of two levels
is rounded one way by one engine and the other way by the next. Each such step changes the roundings
after it, until the two runs round independently. Rounding at random imitates that.
"""

from typing import Any

import numpy as np
import onnx

from workloads.reference.onnx_nodes import Values, is_float

# These quantise their first operand inside, where no rounding can be changed.
_QUANTISING_INSIDE = ("DynamicQuantizeMatMul", "DynamicQuantizeLSTM", "MatMulNBits")
_LEVELS = 255
# Rounding up or down, with chances that follow the distance, misses the nearest level this often.
_MOVED_SHARE = 0.25


def noisy_operands(node: onnx.NodeProto, given: Values, random: np.random.Generator) -> Values:
    if node.op_type not in _QUANTISING_INSIDE or not is_float(x := given[node.input[0]]):
        return given
    step = (x.max(initial=0) - x.min(initial=0)) / _LEVELS
    return given | {node.input[0]: x + step * (random.random(x.shape, np.float32) - 0.5)}


def noisy_results(
    node: onnx.NodeProto, results: list[Any], random: np.random.Generator
) -> list[Any]:
    levels, name = results[0], node.op_type
    quantises = name.endswith("QuantizeLinear") or name.startswith("QLinear") or name == "QGemm"
    if not quantises or levels.dtype not in (np.int8, np.uint8):
        return results
    chance, limits = random.random(levels.shape), np.iinfo(levels.dtype)
    moves = (chance < _MOVED_SHARE / 2).astype(int) - (chance > 1 - _MOVED_SHARE / 2)
    # Clipped values, and the zeros that a ReLU leaves, are not near the middle of two levels.
    movable = (levels > limits.min) & (levels < limits.max) & (levels != 0)
    return [np.asarray(levels + moves * movable, levels.dtype), *results[1:]]
