"""Tells the precision that an ONNX file is already in."""

import re
from typing import Any

from orchestrator.sources.onnx_file import graph_walk

# Operators, ONNX's and ONNX Runtime's own, that multiply bytes.
_IN_INT8 = r"QLinear.*|QGemm|QAttention|QOrdered.*|.*Integer(ToFloat)?|DynamicQuantize.*"
# The `accuracy_level` at which MatMulNBits quantises its activations too.
_INT8_ACCURACY = 4


def _number(node: Any, attribute: str) -> int | None:
    return next((int(given.i) for given in node.attribute if given.name == attribute), None)


def _working_nodes(model: Any) -> list[Any]:
    """The nodes that work on the inputs' values. An engine computes the others once, beforehand."""
    constants, working = {"", *(name for name, _ in graph_walk.weights(model.graph))}, []
    for node in graph_walk.nodes(model.graph.node):
        has_graphs = any(attribute.HasField("g") for attribute in node.attribute)
        if node.op_type in ("Shape", "Size") or (constants >= {*node.input} and not has_graphs):
            constants.update(node.output)
        else:
            working.append(node)
    return working


def _is_quantised(working: list[Any], types: dict[str, int]) -> bool:
    """Whether activations are in eight bits. Quantised weights alone are widened before use."""
    from onnx import TensorProto

    def uses_bytes(node: Any) -> bool:
        if node.op_type == "DequantizeLinear":
            return types.get(node.input[0]) in (TensorProto.INT8, TensorProto.UINT8)
        if node.op_type == "MatMulNBits":
            return _number(node, "accuracy_level") == _INT8_ACCURACY
        return bool(re.fullmatch(_IN_INT8, node.op_type))

    return any(map(uses_bytes, working))


def _types(model: Any) -> dict[str, int]:
    """Each tensor's type, as far as the precision needs it: most results take an operand's type."""
    from onnx import TensorProto

    halves = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
    types = {value.name: value.type.tensor_type.elem_type for value in model.graph.input}
    types |= {name: tensor.data_type for name, tensor in graph_walk.weights(model.graph)}
    for node in graph_walk.nodes(model.graph.node):
        operands = [types.get(name, 0) for name in node.input]
        if node.op_type in ("Constant", "Shape", "Size") or not operands:
            continue
        kind = next((kind for kind in operands if kind in halves), operands[0])
        if node.op_type == "QuantizeLinear":
            kind = next(filter(None, operands[2:]), TensorProto.UINT8)
        elif node.op_type in ("CastLike", "DequantizeLinear"):
            kind = operands[:2][-1]
        kind = _number(node, "to") or _number(node, "output_dtype") or kind
        types |= dict.fromkeys(filter(None, node.output), kind)
    return types


def computes_in(model: Any) -> str | None:
    """int8, bf16 or fp16 if any of the model's work is done in it, and otherwise None."""
    from onnx import TensorProto

    working, types = _working_nodes(model), _types(model)
    if _is_quantised(working, types):
        return "int8"
    results = {types.get(name) for node in working for name in node.output}
    halves = {TensorProto.BFLOAT16: "bf16", TensorProto.FLOAT16: "fp16"}
    return next((name for kind, name in halves.items() if kind in results), None)
