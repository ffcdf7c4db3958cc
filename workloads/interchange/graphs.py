"""Reading and writing graphs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnx import helper


def inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """The model's real inputs, without the weights that old files list among them."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def reads(node: onnx.NodeProto) -> Iterator[str]:
    """The names that a node reads: its inputs, and whatever its branches and loop bodies use."""
    yield from filter(None, node.input)
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        yield from (name for inner in graph.node for name in reads(inner))
        yield from (output.name for output in graph.output)


def save(model: onnx.ModelProto, path: Path) -> None:
    """Saves the weights in a file beside the graph, since protobuf holds at most 2 GB.

    This removes the weights from `model`.
    """
    data = path.with_name(f"{path.name}.data")
    data.unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=data.name)


def has_convolutions(model: onnx.ModelProto) -> bool:
    return any(node.op_type == "Conv" for node in model.graph.node)
