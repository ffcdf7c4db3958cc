"""Converts a small model for ONNX Runtime as if it were too large, and prints what came of it."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from workloads.harness.adapter import Job
from workloads.interchange import graphs, tables
from workloads.onnxruntime import convert

SHAPES = {"first": (300, 16), "second": (200, 16), "tied": (100, 16), "dense": (16, 16)}
INDICES = np.array([0, 57, 99])


def write_source(file, weights):
    nodes = [helper.make_node("Gather", [n, "indices"], [f"{n}_rows"]) for n in list(SHAPES)[:3]]
    nodes += [
        helper.make_node("Sum", [node.output[0] for node in nodes], ["rows"]),
        helper.make_node("MatMul", ["rows", "dense"], ["hidden"]),
        helper.make_node("Gemm", ["hidden", "tied"], ["scores"], transB=1),
    ]
    graph = helper.make_graph(
        nodes,
        "lookups",
        [helper.make_tensor_value_info("indices", onnx.TensorProto.INT64, [3])],
        [helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, [3, 100])],
        [numpy_helper.from_array(values, name) for name, values in weights.items()],
    )
    opsets = [helper.make_opsetid("", 18)]
    graphs.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), file)


def converted(precision, out, exact):
    out.mkdir()
    convert._convert(Job("", "inference", None, 3, "cpu", precision, 1, "", {}), out)
    (scores,) = onnxruntime.InferenceSession(out / "model.onnx").run(None, {"indices": INDICES})
    return {
        "error": float(np.linalg.norm(scores - exact) / np.linalg.norm(exact)),
        "table_bytes": (out / "model.onnx.tables").stat().st_size,
    }


def main(folder):
    os.environ["WORKER_ONNX"] = str(folder)
    random, source = np.random.default_rng(0), folder / "model.onnx"
    weights = {name: random.standard_normal(shape, np.float32) for name, shape in SHAPES.items()}
    write_source(source, weights)
    rows = sum(weights[name][INDICES] for name in ("first", "second", "tied"))
    exact = rows @ weights["dense"] @ weights["tied"].T
    tables._LEAST_TABLE_VALUES, tables._VALUES_AT_ONCE = 1000, 700
    facts = {"of_a_small_model": sorted(tables.names(source))}
    tables._LARGE_MODEL_BYTES = 0
    facts["loaded"] = [t.name for t in tables.load_without_tables(source).graph.initializer]
    return facts | {
        name: converted(name, folder / name, exact) for name in ("fp32", "fp16", "int8")
    }


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]))))
