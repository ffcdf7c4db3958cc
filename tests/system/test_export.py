"""`orchestrate export` on the real engines. `make bench-export` covers the other paths."""

import json
import subprocess

import numpy as np
import onnx
import pytest

from checks.export_benchmark import install
from tests import onnx_models
from tests.helpers import BRIEF, CACHE, files_under, interpreter, tree

pytestmark = pytest.mark.frameworks

BRANCHING = """
import json
from pathlib import Path

import torch

from parts import Gate


def make(batch):
    width = json.loads(Path(__file__).with_name("size.json").read_text())
    return Gate(width), {"x": torch.randn(batch, width), "scale": 3}
"""
PARTS = """
import torch


class Gate(torch.nn.Linear):
    def __init__(self, width):
        super().__init__(width, width)

    def forward(self, x, scale):
        y = super().forward(x)
        return {"y": y * scale if x.sum() > 0 else -y}
"""


def alone(python, export, *arguments):
    """Runs Python with none of Fairlap's code or variables."""
    command = [python, *arguments]
    return subprocess.run(command, cwd=export, env={}, capture_output=True, text=True)


def test_an_exported_onnx_model_runs_without_fairlap(local):
    file = onnx_models.two_by_two(local.cwd / "encoder.onnx")
    traced = onnx.load(file)
    traced.graph.node[0].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=str(CACHE))
    onnx.save(traced, file)
    tree(local.cwd, {"tokenizer.json": "{}"})
    engines = ("--frameworks", "onnxruntime:stock,openvino:streams", "--ceiling", "off")
    run = local("run", *BRIEF, "--model", file, "--axes", "length=6", *engines).ok()

    record = json.loads(local("export", "--cell", "ort", "--json").ok().out)
    export = local.cwd / f"export-{run.folder.name}-001-onnxruntime-stock"
    assert record == json.loads((export / "manifest.json").read_text())
    assert record["samples_per_s"] == run.cells[0]["throughput"]["median"]
    assert "preprocessing/tokenizer.json" in record["files"]
    assert "\nonnx==" not in (export / "requirements.txt").read_text()
    assert not [name for name, data in files_under(export).items() if bytes(CACHE) in data]
    python = install(export)
    done = alone(python, export, "run.py", "--seconds", "0.05")
    assert "scores is as expected (difference 0.0e+00)" in done.stdout, done.stderr
    assert "samples/s" in done.stdout

    expected = dict(np.load(export / "expected-outputs.npz"))
    expected["states"][1, 0] += 1
    np.savez(export / "expected-outputs.npz", **expected)
    assert alone(python, export, "run.py").stderr.startswith("states differs by")
    again = local("export", "--cell", "ort")
    assert (again.code, "already holds files" in again.err) == (2, True)

    changed = onnx.load(file)
    changed.graph.node[3].op_type = "Abs"
    onnx.save(changed, file)
    done = local("export", "--cell", "openvino", "--to", "served").ok()
    assert "The model encoder.onnx has changed since it was measured" in done.sentences
    settings = json.loads((local.cwd / "served/settings.json").read_text())
    assert settings["properties"]["PERFORMANCE_HINT"] == "THROUGHPUT"
    assert settings["inputs"]["tokens"] == {"type": "int64", "shape": [2, 6]}


def test_a_module_that_has_no_graph_is_exported_with_the_files_that_build_it(local):
    files = {"gate.py": BRANCHING, "parts.py": PARTS, "size.json": "8", "private.json": "{}"}
    folder = tree(local.cwd / "mine", files)
    flags = ("--frameworks", "pytorch:eager", "--ceiling", "off")
    local("run", *BRIEF, "--model", folder / "gate.py:make", *flags).ok()
    local("export", "--to", "served").ok()
    export = local.cwd / "served"
    assert {path.name for path in export.glob("model/code/*")} == files.keys() - {"private.json"}

    folder.rename(local.cwd / "moved")
    both_branches = (
        "import numpy as np, run; x = np.ones((2, 8), 'f'); model = run.Model({'x': x});"
        "up, down, zero = (model({'x': k * x})['output_0'] for k in (1, -1, 0));"
        "np.testing.assert_allclose(up / 3 - down, -2 * zero, atol=1e-5)"
    )
    done = alone(interpreter(local, "pytorch"), export, "-c", both_branches)
    assert done.returncode == 0, done.stderr
    gone = local("export", "--to", "other")
    assert (gone.code, "there is no such file" in gone.err) == (2, True)
