"""Reading and writing graphs."""

import math
from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import onnx
from onnx import helper

# Before this version of the format, every weight had to be listed as an input too.
_WEIGHTS_APART = 4
# A tensor with more values than this is a weight, and not a shape or a list of axes.
_MOST_SETTINGS = 1024
# The key in a model's metadata for the precision that the user's file is already in.
_PRECISION_KEY = "fairlap.computes_in"


def inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """The model's real inputs, without the weights that old files list among them."""
    weights = {tensor.name for tensor in model.graph.initializer}
    weights |= {tensor.values.name for tensor in model.graph.sparse_initializer}
    return [value for value in model.graph.input if value.name not in weights]


def unlist_weights(model: onnx.ModelProto) -> None:
    """Removes the weights from the list of inputs, where an engine may not fold or pack them."""
    real_inputs = inputs(model)
    del model.graph.input[:]
    model.graph.input.extend(real_inputs)
    model.ir_version = max(model.ir_version, _WEIGHTS_APART)


def without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy whose large weights are inputs, for tools that hold at most 2 GB and copy it often."""
    graph, weights = model.graph, model.graph.initializer
    large = [tensor for tensor in weights if math.prod(tensor.dims) > _MOST_SETTINGS]
    outline = helper.make_graph(
        graph.node,
        graph.name or "graph",
        inputs(model) + [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in large],
        graph.output,
        [tensor for tensor in weights if math.prod(tensor.dims) <= _MOST_SETTINGS],
        value_info=graph.value_info,
        sparse_initializer=graph.sparse_initializer,
    )
    return onnx.ModelProto(
        graph=outline,
        opset_import=model.opset_import,
        functions=model.functions,
        ir_version=max(model.ir_version, _WEIGHTS_APART),
        metadata_props=model.metadata_props,
    )


def restore_weights(outline: onnx.ModelProto, model: onnx.ModelProto) -> None:
    """Gives back to `outline` the weights that `without_weights(model)` left out."""
    listed = {value.name for value in inputs(outline)}
    for tensor in model.graph.initializer:
        if tensor.name in listed:
            outline.graph.initializer.add().CopyFrom(tensor)
    unlist_weights(outline)


def fixed_precision(model: onnx.ModelProto) -> str | None:
    """fp16, bf16 or int8 for a user's file that is in it already, and so must not be converted."""
    return next((e.value for e in model.metadata_props if e.key == _PRECISION_KEY), None)


def note_fixed_precision(model: onnx.ModelProto, precision: str | None) -> None:
    properties = {e.key: e.value for e in model.metadata_props if e.key != _PRECISION_KEY}
    helper.set_model_props(model, properties | ({_PRECISION_KEY: precision} if precision else {}))


def nested(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph, and then all its branches and loop bodies."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nested(attribute.g)


def within(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """The node, and then all those in its branches and loop bodies."""
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from within(inner)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def reads(node: onnx.NodeProto) -> Iterator[str]:
    """The names that a node reads: its inputs, and whatever its branches and loop bodies use."""
    yield from filter(None, node.input)
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        yield from (name for inner in graph.node for name in reads(inner))
        yield from (output.name for output in graph.output)


def sort_nodes(model: onnx.ModelProto) -> None:
    """Puts each node after those that it reads from, which tools that convert to fp16 neglect."""
    for graph in list(nested(model.graph))[::-1]:
        makers = {name: index for index, node in enumerate(graph.node) for name in node.output}
        earlier = {
            index: [makers[name] for name in reads(node) if makers.get(name, index) != index]
            for index, node in enumerate(graph.node)
        }
        if any(other > index for index, others in earlier.items() for other in others):
            ordered = [graph.node[index] for index in TopologicalSorter(earlier).static_order()]
            del graph.node[:]
            graph.node.extend(ordered)


def save(model: onnx.ModelProto, path: Path) -> None:
    """Saves the weights in a file beside the graph, since protobuf holds at most 2 GB.

    This removes the weights from `model`.
    """
    data = path.with_name(f"{path.name}.data")
    data.unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=data.name)


def has_convolutions(model: onnx.ModelProto) -> bool:
    return any(node.op_type == "Conv" for node in model.graph.node)
