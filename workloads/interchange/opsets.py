"""Upgrades a graph to a later version of ONNX's operator set."""

import onnx
from onnx import helper, version_converter

from workloads.harness.adapter import UnsupportedError
from workloads.interchange import graphs

# The first opset that can quantise each channel of a weight at a scale of its own.
PER_CHANNEL = 13


def version(model: onnx.ModelProto) -> int:
    """The version of the standard operators, or 0 if the model uses none."""
    standard = (opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx"))
    return int(max(standard, default=0))


def flatten_old_softmax(model: onnx.ModelProto, operators: tuple[str, ...]) -> None:
    """Rewrites these operators in place, into a form that means the same in every opset.

    Before opset 13, Softmax, LogSoftmax and Hardmax work on all the axes from `axis` on at once.
    """
    if version(model) >= 13:
        return
    for graph in list(graphs.nested(model.graph))[::-1]:
        for index, node in list(enumerate(graph.node))[::-1]:
            axis = graphs.attributes(node).get("axis", 1) if node.op_type in operators else -1
            if axis == -1 or node.domain:
                continue
            (x,), (y,) = node.input, node.output
            steps = [
                helper.make_node("Shape", [x], [f"{y}/shape"]),
                helper.make_node("Flatten", [x], [f"{y}/rows"], axis=axis),
                helper.make_node(node.op_type, [f"{y}/rows"], [f"{y}/flat"], node.name, axis=1),
                helper.make_node("Reshape", [f"{y}/flat", f"{y}/shape"], [y]),
            ]
            del graph.node[index]
            for step in steps[::-1]:
                graph.node.insert(index, step)


def upgraded(model: onnx.ModelProto, least: int = PER_CHANNEL) -> onnx.ModelProto:
    """A copy of the model in opset `least`, or the model itself if it has that or a later one.

    Raises UnsupportedError, with the cause, if ONNX's version converter cannot do it.
    """
    old = version(model)
    if not 0 < old < least:
        return model
    if old < 9 and any(n.op_type == "Scan" for g in graphs.nested(model.graph) for n in g.node):
        # The converter would drop the batch axis, which a Scan had until opset 9.
        raise UnsupportedError(f"the file has a Scan of opset {old}, which cannot be upgraded")
    outline = graphs.without_weights(model)
    # The converter rewrites Softmax and LogSoftmax itself.
    flatten_old_softmax(outline, ("Hardmax",))
    try:
        converted = version_converter.convert_version(outline, least)
    except Exception as error:
        cause = " ".join(str(error).rpartition("failed: ")[2].split())
        raise UnsupportedError(
            f"the file has opset {old}, and ONNX cannot upgrade it to {least}: {cause}"
        ) from error
    graphs.restore_weights(converted, model)
    return converted
