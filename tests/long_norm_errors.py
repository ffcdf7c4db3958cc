"""Run in an engine's environment, it prints the error of one instance norm over a whole volume."""

import json
import sys

import numpy as np
from onnx import parser

from workloads.interchange import long_norms

MODEL = """
<ir_version: 10, opset_import: ["" : 20]>
norm (float[1, 2, 224, 224, 160] x) => (float[1, 2, 224, 224, 160] y)
<float[2] gain = {0.5, 2}, float[2] bias = {1, -1}> {
    y = InstanceNormalization <epsilon = 0.01> (x, gain, bias)
}
"""


def run(engine, model, x):
    if engine == "openvino":
        import openvino

        core = openvino.Core()
        settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
        return core.compile_model(core.read_model(model), "CPU", settings)(x)[0]
    import onnxruntime

    return onnxruntime.InferenceSession(model).run(None, {"x": x})[0]


if __name__ == "__main__":
    x = np.random.default_rng(0).standard_normal((1, 2, 224, 224, 160), np.float32) + 0.5
    rows = x.reshape(2, -1).astype(np.float64)
    exact = (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + 0.01)
    exact = exact * [[0.5], [2]] + [[1], [-1]]
    model = parser.parse_model(MODEL)
    long_norms.split(model, by_pooling=sys.argv[1] == "openvino")
    found = run(sys.argv[1], model.SerializeToString(), x).reshape(2, -1)
    print(json.dumps(np.linalg.norm(found - exact) / np.linalg.norm(exact)))
