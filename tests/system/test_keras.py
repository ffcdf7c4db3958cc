"""Keras files and SavedModels, in the real TensorFlow and the engines that tf2onnx reaches."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.helpers import ROOT, SHORTEST, interpreter

pytestmark = pytest.mark.frameworks
QUICK = (*SHORTEST, "--threads", "1", "--ceiling", "off", "--device", "cpu")


@pytest.fixture
def models(local, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "keras-models"
    if not folder.exists():
        folder.mkdir()
        command = [interpreter(local, "tensorflow"), "-P", ROOT / "tests/keras_models.py"]
        subprocess.run(command, cwd=folder, check=True)
    return folder


def fixture_and_inputs(cli, done):
    (fixture,) = done.manifest["fixtures"].values()
    folder = Path(cli.env["FAIRLAP_CACHE_DIR"], "fairlap/fixtures", fixture["id"])
    return fixture, load_file(folder / "shared/inputs-a.safetensors")


def test_a_keras_file_with_nested_outputs_runs_in_three_engines(local, models):
    flags = ("--model", models / "images.keras", "--image-size", "8", "--batch", "3")
    done = local("run", *flags, "--frameworks", "tf:folded,ort:stock,ov:stock", *QUICK).ok()
    assert done.statuses == ["ok"] * 3
    fixture, inputs = fixture_and_inputs(local, done)
    assert fixture["reference"].endswith("in float64")
    assert 0 < fixture["errors"]["fp32"] < 1e-6
    labels = ["output['head'][0]", "output['head'][1]", "output['map']"]
    assert list(fixture["output_labels"].values()) == labels
    assert fixture["flop_per_sample"] == 2 * (6 * 6 * 4 * (27 + 2) + 4 * 5)
    assert inputs["pixels"].shape == (3, 8, 8, 3)
    assert 200 < inputs["pixels"].max() <= 255


def test_a_saved_model_gets_valid_tokens_and_has_its_loop_counted(local, models):
    flags = ("--model", models / "tokens", "--sequence-length", "7", "--batch", "4")
    done = local("run", *flags, "--frameworks", "tf:graph", *QUICK).ok()
    assert done.statuses == ["ok"]
    fixture, inputs = fixture_and_inputs(local, done)
    assert fixture["flop_per_sample"] == 7 * 2 * (8 + 4) * 16
    tokens = inputs["tokens"]
    assert np.array_equal(tokens, tokens.round())
    assert 0 < tokens.min() < 25 < tokens.max() < 50


def test_trusted_code_runs_in_a_worker(local, models):
    flags = ("--model", models / "code.keras", "--trust-remote-code", "--frameworks", "tf:eager")
    assert local("run", *flags, *QUICK).ok().statuses == ["ok"]


def test_a_model_that_keeps_a_state_is_refused(local, models):
    done = local("run", "--model", models / "counter", "--frameworks", "tf:graph", *QUICK)
    assert done.code == 2
    assert "keeps a state" in " ".join(done.err.split())
