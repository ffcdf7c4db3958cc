"""Each engine's int8 recipe, and its quality on real inputs."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.helpers import ROOT, SHORTEST, interpreter

pytestmark = pytest.mark.frameworks

_DENSE_LAYERS = """
import torch
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from workloads.pytorch import int8

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.patches = torch.nn.Conv1d(4, 4, 1)
        self.attention = torch.nn.MultiheadAttention(32, 2)
        self.weights = torch.nn.Parameter(torch.randn(32, 8))
    def forward(self, x):
        x = self.patches(x)
        return torch.addmm(torch.ones(8), self.attention(x, x, x)[0][0], self.weights)

torch.manual_seed(0)
model, x = Model().eval(), torch.randn(3, 4, 32)
graph = torch.export.export(model, (x,)).module()
int8._addmm_as_linear(graph)
int8._mark_dense_layers(graph)
assert not int8._is_convolutional(graph)
observed = prepare_pt2e(graph, int8._quantiser(is_dynamic=True))
observed(x)
quantised = convert_pt2e(observed)
assert 0 < (quantised(x) - model(x)).norm() / model(x).norm() < 0.05
print(sum("choose_qparams" in str(node.target) for node in quantised.graph.nodes))
"""


def old_encoder(path):
    """A dense network in opset 11, with an embedding and an integer that fp32 cannot hold.

    It is wide, because OpenVINO 2026.5 fuses narrow int8 layers into a kernel that is wrong.
    """
    random = np.random.default_rng(0)
    constants = {name: random.standard_normal((512, 512), np.float32) / 16 for name in ("w1", "w2")}
    constants["large"] = np.full(1, 2**24 + 1)
    nodes = [
        helper.make_node("MatMul", ["x", "w1"], ["h"]),
        helper.make_node("Relu", ["h"], ["r"]),
        helper.make_node("MatMul", ["r", "w2"], ["embedding"]),
        helper.make_node("Identity", ["large"], ["count"]),
    ]
    x, embedding = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 512])
        for name in ("x", "embedding")
    )
    outputs = [embedding, helper.make_tensor_value_info("count", TensorProto.INT64, [1])]
    weights = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph = helper.make_graph(nodes, "encoder", [x], outputs, weights)
    opsets = [helper.make_opsetid("", 11)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=6), path)


def test_an_old_file_gets_a_recipe_and_a_quality_in_int8(local):
    old_encoder(local.cwd / "old.onnx")
    np.savez(local.cwd / "rows.npz", x=np.random.default_rng(1).standard_normal((80, 512), "f4"))
    flags = ("--model", "old.onnx", "--frameworks", "ort:stock,ov:stock", "--batch", "7")
    flags += ("--precision", "int8", "--min-quality", "99%", "--threads", "1", *SHORTEST)
    refused = local("run", *flags)
    assert (refused.code, "--min-quality needs real inputs" in refused.err) == (2, True)

    done = local("run", *flags, "--inputs", "rows.npz", "--runs", "2").ok()
    assert done.statuses == ["ok", "ok"]
    assert [cell["int8_recipe"].partition(",")[0] for cell in done.cells] == ["dynamic", "static"]
    for quality in (cell["quality"] for cell in done.cells):
        assert (quality["measure"], quality["samples"]) == ("cosine_similarity", 60)
        assert 0.95 < quality["ci95"][0] < quality["value"] < 1
    # Twenty samples are too few to calibrate on. That lowers the static recipe's quality, and it
    # still gets its speed.
    assert done.cells[1]["quality"]["value"] < 0.99 < done.cells[0]["quality"]["value"]
    runs = [json.loads(file.read_text()) for file in done.folder.glob("runs/*.json")]
    assert sorted((run["round"], bool(run.get("quality"))) for run in runs) == [
        *[(1, True)] * 2,
        *[(2, False)] * 2,
    ]
    assert "The fastest with a quality of at least 99% is onnxruntime" in done.sentences


def test_pytorch_quantises_every_dense_layer_of_a_transformer(local):
    command = [interpreter(local, "pytorch"), "-c", _DENSE_LAYERS]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.stdout.strip() == "3", done.stderr
