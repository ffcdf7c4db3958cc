"""`orchestrate explain` on faults that are planted in a converter, an export and a trace."""

import json

import pytest

from tests import onnx_models
from tests.helpers import BRIEF, replace_in, tree

pytestmark = pytest.mark.frameworks

STACK = """
import torch
from torch import nn


class Clip(nn.Module):
    def forward(self, x):
        is_converted = torch.jit.is_tracing() or torch.compiler.is_exporting()
        return x.clamp(max=0.1 if is_converted else 6)


def make(batch):
    block = nn.Sequential(nn.Linear(16, 16), nn.ReLU(inplace=True), Clip())
    return nn.Sequential(block, nn.Linear(16, 4)), torch.randn(batch, 16)
"""
LOADING = "    model = trim.loaded(job, out)\n"
# The second stands for a wrong fusion, which needs the Relu's input to be no output of the graph.
FAULTS = """
    exposed = {output.name for output in model.graph.output}
    for node in model.graph.node:
        if node.op_type == "Add" and not job.settings.get("trim"):
            node.op_type = "Sub"
        if node.op_type == "Relu" and job.settings.get("trim") and node.input[0] not in exposed:
            node.op_type = "Abs"
"""


def explained(cli, *flags):
    run = cli("run", *BRIEF, "--ceiling", "off", *flags)
    assert set(run.statuses) == {"wrong_output"}, run.out + run.err
    return json.loads(cli("explain", "--json").ok().out)["cells"]


def test_an_engines_fault_is_traced_to_its_node_or_to_a_fusion(data, local):
    replace_in(data / "workloads/onnxruntime/convert.py", LOADING, LOADING + FAULTS)
    file = onnx_models.two_by_two(local.cwd / "encoder.onnx")
    flags = ("--model", file, "--axes", "length=6", "--frameworks", "ort:stock,ort:trimmed")
    plain, fused = explained(local, *flags)
    assert (plain["finding"], plain["culprit"]) == ("layer", "engine")
    assert (plain["layer"]["kind"], plain["last_right"]["kind"]) == ("Add", "Gather")
    assert plain["mismatch"]["worst"]
    assert (fused["finding"], fused["layer"]) == ("vanishes", None)


def test_a_modules_faulty_layer_is_named_in_an_export_and_in_a_trace(local):
    tree(local.cwd, {"stack.py": STACK})
    cells = explained(local, "--model", "stack.py:make", "--frameworks", "ort:stock,pytorch:traced")
    assert [cell["culprit"] for cell in cells] == ["export", "engine"], cells
    for cell in cells:
        assert (cell["layer"]["name"], cell["layer"]["kind"]) == ("0.2", "Clip")
        assert cell["last_right"]["name"] == "0.1"
        assert {element["value"][:3] for element in cell["layer_mismatch"]["worst"]} == {"0.1"}
