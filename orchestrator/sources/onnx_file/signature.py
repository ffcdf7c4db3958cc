"""Reads the inputs of the user's ONNX file, without loading external weights or running it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.domain.errors import UsageError
from orchestrator.store import hostpaths

_ELEMENTS = {
    *("FLOAT", "DOUBLE", "BOOL"),
    *("INT8", "UINT8", "INT16", "INT32", "INT64"),
}
_QUANTISED = "uantizeLinear|^QLinear|Integer$|NBits$"
# Each axis is a fixed size, or the name of a dynamic axis.
Shape = list[int | str]


@dataclass(frozen=True)
class Signature:
    inputs: dict[str, Shape]
    data_files: list[str]


def _shape(given: Any) -> Shape:
    from onnx import TensorProto

    kind = given.type.tensor_type
    if TensorProto.DataType.Name(kind.elem_type) not in _ELEMENTS or not kind.HasField("shape"):
        raise UsageError(
            f"its input {given.name} is no tensor of numbers with a known rank. Export it with one"
        )
    return [
        axis.dim_value if axis.dim_value > 0 else axis.dim_param.lower() or f"{given.name}.{index}"
        for index, axis in enumerate(kind.shape.dim)
    ]


def _data_files(model: Any, file: Path) -> list[str]:
    names = {
        entry.value
        for tensor in model.graph.initializer
        for entry in tensor.external_data
        if entry.key == "location"
    }
    for name in sorted(names):
        inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        if not (inside and hostpaths.followed(file.parent / name).is_file()):
            raise UsageError(f"its weights are in {name}, which is not beside it. Put that there")
    return sorted(names)


def _check_fp32(graph: Any) -> None:
    from onnx import TensorProto

    types = [tensor.type.tensor_type.elem_type for tensor in graph.input]
    types += [tensor.data_type for tensor in graph.initializer]
    signs = {
        "in fp16": TensorProto.FLOAT16 in types,
        "in bf16": TensorProto.BFLOAT16 in types,
        "quantised": any(re.search(_QUANTISED, node.op_type) for node in graph.node),
    }
    for state in (state for state, shown in signs.items() if shown):
        raise UsageError(
            f"it is {state} already. Give the fp32 export, and choose with --precision"
        )


def signature(file: Path) -> Signature:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load(file, format="protobuf", load_external_data=False)
    except DecodeError:
        model = onnx.ModelProto()
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [tensor for tensor in graph.input if tensor.name not in weights]
    if not (graph.node and inputs and graph.output and model.opset_import):
        raise UsageError("it is no whole ONNX model. Export or download it again")
    _check_fp32(graph)
    known = weights | {
        tensor.name for tensor in (*inputs, *(s.values for s in graph.sparse_initializer))
    }
    for node in graph.node:
        if missing := [name for name in node.input if name and name not in known]:
            raise UsageError(f"its {node.op_type} reads {missing[0]} unmade. Export it again")
        known.update(node.output)
    return Signature({tensor.name: _shape(tensor) for tensor in inputs}, _data_files(model, file))
