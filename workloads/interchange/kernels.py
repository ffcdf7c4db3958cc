"""The ceiling's kernels as ONNX models."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from workloads.harness.ceiling import Kernel
from workloads.harness.tensors import Array


def model_of(kernel: Kernel, precision: str) -> tuple[bytes, Array]:
    """A model with the input `x`, and that input. In int8 and fp16, both are of that type."""
    random, kind = np.random.default_rng(0), "Conv" if kernel.is_convolution else "MatMul"
    dtype = np.float16 if precision == "fp16" else np.float32
    data, weights = (random.random(s).astype(dtype) for s in (kernel.data, kernel.weights))
    constants, nodes = {"w": weights}, [helper.make_node(kind, ["x", "w"], ["y"])]
    if precision == "int8":
        data = (data * 127).astype(np.uint8)
        constants = {
            "w": (weights * 126 - 63).astype(np.int8),
            "step": np.array(1 / 127, np.float32),
            "zero": np.array(0, np.uint8),
            "signed": np.array(0, np.int8),
        }
        nodes = [
            helper.make_node("DequantizeLinear", ["x", "step", "zero"], ["real_x"]),
            helper.make_node("DequantizeLinear", ["w", "step", "signed"], ["real_w"]),
            helper.make_node(kind, ["real_x", "real_w"], ["real_y"]),
            helper.make_node("QuantizeLinear", ["real_y", "step", "zero"], ["y"]),
        ]
    element = helper.np_dtype_to_tensor_dtype(data.dtype)
    graph = helper.make_graph(
        nodes,
        kernel.name,
        [helper.make_tensor_value_info("x", element, kernel.data)],
        [helper.make_tensor_value_info("y", element, None)],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(onnx.shape_inference.infer_shapes(model).SerializeToString()), data
