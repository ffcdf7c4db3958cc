"""Small ONNX files, as a user might bring them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, FLOAT16, INT64 = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT64
node = helper.make_node


def model(nodes, inputs, outputs, weights=None, domains=()):
    """`inputs` has each one's type and shape, and `weights` each one's values or shape."""
    random = np.random.default_rng(0)
    arrays = {
        name: random.standard_normal(each, np.float32) if isinstance(each, tuple) else each
        for name, each in (weights or {}).items()
    }
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, *each) for name, each in inputs.items()],
        [helper.make_tensor_value_info(name, FLOAT, None) for name in outputs],
        [numpy_helper.from_array(values, name) for name, values in arrays.items()],
    )
    opsets = [helper.make_opsetid(*each) for each in (("", 18), *((d, 1) for d in domains))]
    made = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    return onnx.shape_inference.infer_shapes(made)


def two_by_two(path, batch="N", length="Length"):
    """Tokens and features in, scores and states out, with its weights in a file beside it."""
    nodes = [
        node("Gather", ["table", "tokens"], ["words"]),
        node("Add", ["words", "features"], ["sum"]),
        node("MatMul", ["sum", "matrix"], ["product"]),
        node("Relu", ["product"], ["states"]),
        node("ReduceMean", ["states", "axis"], ["scores"], keepdims=0),
    ]
    inputs = {"tokens": (INT64, [batch, length]), "features": (FLOAT, [batch, length, 64])}
    weights = {"table": (50, 64), "matrix": (64, 32), "axis": np.array([1])}
    made = model(nodes, inputs, ["scores", "states"], weights)
    onnx.save(made, path, save_as_external_data=True, location="weights.bin")
    return path


def single(path, operator, domain="", kind=FLOAT):
    nodes = [node(operator, ["x"], ["y"], domain=domain)]
    onnx.save(model(nodes, {"x": (kind, [3, 4, 4])}, ["y"], domains=filter(None, [domain])), path)
    return path
