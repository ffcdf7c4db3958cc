"""3D U-Net in the real frameworks, at a small size."""

import json
import subprocess

import pytest

from tests.helpers import BRIEF, ROOT, interpreter, network_measurements, replace_in

pytestmark = pytest.mark.frameworks
CASE = ("--model", "3d-unet", *BRIEF)
BUILT = "network.train(Spec.read().training)"
BATCH_NORM = f"""{BUILT}
    for norm in network.modules():
        if isinstance(norm, torch.nn.InstanceNorm3d):
            wrong = torch.nn.BatchNorm3d(norm.num_features).eval()
            wrong.weight, wrong.bias = norm.weight, norm.bias
            norm.forward = wrong.forward"""


def test_it_computes_the_reference_in_three_engines(local):
    done = local("run", *CASE, "--frameworks", "pt:folded,ov:stock,ort:stock").ok()
    (fixture,) = done.manifest["fixtures"].values()
    assert done.statuses == ["ok"] * 3
    for cell in done.cells:
        assert cell["output_error"] < cell["tolerance"] == 1e-4 < fixture["fault_error"] / 1000
        assert cell["unit"] == "volumes"


def test_batch_norm_in_place_of_instance_norm_is_caught(local, data):
    replace_in(data / "workloads/pytorch/models/network.py", BUILT, BATCH_NORM)
    done = local("run", *CASE, "--frameworks", "pt:eager")
    assert (done.code, done.statuses) == (1, ["wrong_output"])
    assert done.cells[0]["output_error"] > 0.1


def test_its_size_its_norms_and_its_reference(local):
    full, found = network_measurements(local, "unet", "3d-unet")
    assert found["parameters"] == full["cost"]["parameters"] == 31_195_904
    assert found["gflop"] == pytest.approx(full["cost"]["gflop"], rel=0.01)
    # A volume's logits do not depend on its batch, and the inputs would show it if they did.
    assert found["alone"] < 1e-5 < 0.01 < found["over_the_batch"]
    assert found["rewritten"] < 1e-5
    assert found["whole_volume_norm"] < 2e-5
    assert found["slabs"] < 1e-14


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime"])
def test_a_norm_over_a_whole_volume_keeps_the_accuracy_of_fp32(local, engine):
    command = [interpreter(local, engine), "-m", "tests.long_norm_errors", engine]
    env = local.env | {"ORT_DISABLE_TELEMETRY": "1"}
    assert json.loads(subprocess.check_output(command, cwd=ROOT, env=env)) < 2e-5
