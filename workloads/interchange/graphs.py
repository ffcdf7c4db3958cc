"""Reading and writing graphs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnx import helper


def inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """Old files list their weights among the inputs."""
    weights = {each.name for each in model.graph.initializer}
    return [each for each in model.graph.input if each.name not in weights]


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def reads(node: onnx.NodeProto) -> Iterator[str]:
    """Its inputs, and the names that its branches and bodies use."""
    yield from filter(None, node.input)
    for graph in (each.g for each in node.attribute if each.HasField("g")):
        yield from (name for inner in graph.node for name in reads(inner))
        yield from (each.name for each in graph.output)


def save(model: onnx.ModelProto, path: Path) -> None:
    """Protobuf holds 2 GB at most, so large weights go beside the file. `model` loses them."""
    data = path.with_name(f"{path.name}.data")
    data.unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=data.name)


def has_convolutions(model: onnx.ModelProto) -> bool:
    return any(node.op_type == "Conv" for node in model.graph.node)
