"""Small ONNX files, as a user might bring them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, FLOAT16, INT64 = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT64
node = helper.make_node


def model(nodes, inputs, outputs, weights=None, domains=(), opset=18):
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
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(values, name) for name, values in arrays.items()],
    )
    opsets = [helper.make_opsetid(*each) for each in (("", opset), *((d, 1) for d in domains))]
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


def dense(path, form):
    """One layer: in `fp16` or `bf16`, or with int8 `weights`, `pairs`, `operators` or `dynamic`."""
    matrix = np.random.default_rng(0).standard_normal((64, 48))
    weights = {
        "matrix": np.rint(matrix * 20).astype(np.int8),
        "step": np.array(0.03, np.float32),
        "wide_step": np.array(0.2, np.float32),
        "middle": np.array(128, np.uint8),
        "zero": np.array(0, np.int8),
    }
    quantised = node("QuantizeLinear", ["x", "step", "middle"], ["levels"])
    widened = node("DequantizeLinear", ["matrix", "step", "zero"], ["real_matrix"])
    operands = ["levels", "step", "middle", "matrix", "step", "zero", "wide_step", "middle"]
    nodes = {
        "weights": [widened, node("MatMul", ["x", "real_matrix"], ["y"])],
        "pairs": [
            quantised,
            widened,
            node("DequantizeLinear", ["levels", "step", "middle"], ["real_x"]),
            node("MatMul", ["real_x", "real_matrix"], ["y"]),
        ],
        "operators": [
            quantised,
            node("QLinearMatMul", operands, ["product"]),
            node("DequantizeLinear", ["product", "wide_step", "middle"], ["y"]),
        ],
        "dynamic": [
            node("DynamicQuantizeLinear", ["x"], ["levels", "own_step", "own_zero"]),
            node("MatMulInteger", ["levels", "matrix", "own_zero", "zero"], ["sums"]),
            node("Cast", ["sums"], ["real_sums"], to=FLOAT),
            node("Mul", ["real_sums", "own_step"], ["y"]),
        ],
    }.get(form, [node("MatMul", ["x", "matrix"], ["y"])])
    kind = {"fp16": FLOAT16, "bf16": TensorProto.BFLOAT16}.get(form, FLOAT)
    if kind != FLOAT:
        weights = {"matrix": matrix.astype(helper.tensor_dtype_to_np_dtype(kind))}
    onnx.save(model(nodes, {"x": (kind, ["rows", 64])}, ["y"], weights), path)
    return path
