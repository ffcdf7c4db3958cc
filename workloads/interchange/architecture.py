"""What kind of network a graph is, which decides the recipe that quantises it."""

import math

import onnx

from workloads.interchange import graphs


def has_attention(model: onnx.ModelProto) -> bool:
    """Whether it has a fused attention operator, or a matrix multiplication after a softmax."""
    kinds = [node.op_type for node in model.graph.node]
    if any(kind.endswith("Attention") for kind in kinds):
        return True
    return "Softmax" in kinds and "MatMul" in kinds[kinds.index("Softmax") :]


def _convolution_flop(model: onnx.ModelProto) -> int:
    """A convolution whose shapes cannot be inferred counts as nothing."""
    graph = onnx.shape_inference.infer_shapes(graphs.without_weights(model)).graph
    shapes = {
        value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    shapes |= {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    return sum(
        2 * math.prod(shapes[node.output[0]]) * math.prod(shapes[node.input[1]][1:])
        for node in graph.node
        if node.op_type == "Conv" and node.output[0] in shapes and node.input[1] in shapes
    )


def is_convolutional(model: onnx.ModelProto, flop: float) -> bool:
    """A transformer counts only if convolutions do most of its `flop`, as in a detector."""
    if not graphs.has_convolutions(model):
        return False
    return not has_attention(model) or _convolution_flop(model) > flop / 2
