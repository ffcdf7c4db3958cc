"""The C++ worker's protocol and fixture reading, compiled without OpenNN."""

import json
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from orchestrator.domain.run import ReadBack, Turn
from orchestrator.domain.work import CellError
from orchestrator.runtimes.local.process import LocalProcess
from tests.unit.samples import blueprint
from workloads.models import layers, rewrites
from workloads.models.blueprint import Blueprint

RANDOM = np.random.default_rng(0)
INPUTS = {which: RANDOM.random((2, 3, 4, 5), "f4") for which in "ab"}


@pytest.fixture
def start(program, tmp_path):
    for which, images in INPUTS.items():
        save_file({"images": images}, tmp_path / f"inputs-{which}.safetensors", {"note": "x"})

    def started(**changes):
        job = {"model": "resnet50", "device": "cpu", "precision": "fp32", "path": "stock"}
        job |= {"image_size": 4, "batch": 2, "threads": 3, "settings": {}} | changes
        (tmp_path / "job.json").write_text(json.dumps(job))
        env = dict.fromkeys(("WORKER_OUT", "WORKER_FIXTURE"), str(tmp_path))
        return LocalProcess([str(program)], env, tmp_path, tmp_path / "log")

    return started


def test_it_obeys_the_protocol_whatever_the_adapter_prints(start, tmp_path):
    with start() as worker:
        worker.expect("ready", 60)
        assert len(worker.ask("warm", 60, passes=3)["seconds"]) == 3
        worker.ask("turn", 60, lead_in=1, timings=2, depth=4)
        seen = ReadBack(**worker.ask("outputs", 60, label="x")["read_back"])
        worker.ask("finish", 60)
    assert (seen.path, seen.threads) == ("stock", 3)
    for which, images in INPUTS.items():
        echoed = load_file(tmp_path / f"x-{which}.safetensors")["images"]
        np.testing.assert_array_equal(echoed, images.transpose(0, 2, 3, 1))
    run = json.loads((tmp_path / "run.json").read_text())
    assert [(turn["depth"], len(turn["seconds"])) for turn in run["turns"]] == [(4, 2)]
    assert Turn(**run["turns"][0]).device_seconds is None
    assert (seen.libraries, seen.gpu_uuid) == ({"blas": "Eigen 5"}, None)
    assert len(run["warmup_s"]) == 3
    assert 10**6 < run["peak_memory_bytes"] < 10**9
    assert "@fairlap" in (tmp_path / "log").read_text()


def test_it_reads_tokens_and_thins_large_outputs(start, tmp_path):
    tokens = np.arange(120).reshape(2, 5, 3, 4)
    save_file({"images": tokens}, tmp_path / "inputs-a.safetensors")
    with start(thinning=2, image_size=None) as worker:
        worker.expect("ready", 60)
        worker.ask("outputs", 60, label="x")
    echoed = load_file(tmp_path / "x-a.safetensors")["images"]
    np.testing.assert_array_equal(echoed, tokens.transpose(0, 2, 3, 1)[..., ::2])


def test_it_exits_when_stdin_closes(start, program, tmp_path):
    start().remove()
    env = dict.fromkeys(("WORKER_OUT", "WORKER_FIXTURE"), str(tmp_path))
    done = subprocess.run(
        [program], env=env, input=b"", capture_output=True, timeout=60, check=False
    )
    only_reply = json.loads(done.stdout.strip().removeprefix(b"@fairlap "))
    assert (done.returncode, only_reply["event"]) == (0, "ready")


def test_an_adapter_that_covers_both_inputs_is_asked_for_its_outputs_once(start, tmp_path):
    with start(settings={"trains": True}) as worker:
        worker.expect("ready", 60)
        worker.ask("outputs", 60, label="x")
    assert [file.name for file in tmp_path.glob("x-*")] == ["x-a.safetensors"]


def test_its_errors_have_a_status_and_a_reason(start, tmp_path):
    with start(device="cuda") as worker, pytest.raises(CellError, match="no CUDA") as caught:
        worker.expect("ready", 60)
    assert caught.value.status == "unsupported"
    file = tmp_path / "inputs-a.safetensors"
    file.write_bytes(file.read_bytes()[:-4])
    with start() as worker, pytest.raises(CellError, match="cut short"):
        worker.expect("ready", 60)


@pytest.mark.parametrize("fold", [False, True])
def test_weights_are_packed_in_opennns_order(start, tmp_path, fold):
    model = blueprint("resnet50", image_size=224)
    model.write(tmp_path)
    weights = {name: RANDOM.random(shape, "f4") for name, shape in model.shapes.items()}
    save_file(weights, tmp_path / "weights.safetensors")
    with start(settings={"fold": fold}) as worker:
        worker.expect("ready", 60)
        worker.ask("outputs", 60, label="x")
    packed = load_file(tmp_path / "x-a.safetensors")

    parameters, states = [], []
    for conv in (layer for layer in model.layers if isinstance(layer, layers.Conv)):
        gain, shift, mean, variance = (weights[f"{conv.norm}.{p}"] for p in layers.NORM_PARTS)
        if fold and not conv.name.endswith("conv3"):
            kernel, bias, _ = rewrites.folded(weights, conv)
            parameters += [bias, kernel.transpose(0, 2, 3, 1)]
        else:
            parameters += [weights[f"{conv.name}.weight"].transpose(0, 2, 3, 1), gain, shift]
            states += [mean, variance.astype("f8") + 9e-6]
    parameters += [weights["fc.bias"], np.zeros(6), weights["fc.weight"].T]
    for name, expected in (("parameters", parameters), ("states", states)):
        flat = np.concatenate([part.ravel() for part in expected])
        np.testing.assert_allclose(packed[name], flat, rtol=1e-6)
    if not fold:
        assert (packed["parameters"].size, packed["states"].size) == (23_528_528, 53_120)


def test_it_reports_a_devices_own_times_and_name(start, tmp_path):
    with start(settings={"device_s": 0.25, "uuid": "GPU-a"}) as worker:
        worker.expect("ready", 60)
        worker.ask("turn", 60, lead_in=1, timings=2, depth=1)
        assert worker.ask("outputs", 60, label="x")["read_back"]["gpu_uuid"] == "GPU-a"
        worker.ask("finish", 60)
    (turn,) = json.loads((tmp_path / "run.json").read_text())["turns"]
    assert Turn(**turn).device_seconds == [0.25, 0.25]


@pytest.mark.parametrize(
    ("logs", "throws", "status", "reason"),
    [
        ("conv gave up (Error: 2 in x)", "GPU too old", "out_of_memory", "Error: 2 in x"),
        ("conv gave up (no plan)", "GPU too old", "failed", "no plan"),
        ("a remark", "GPU too old", "failed", "GPU too old"),
        ("norm gave up (Error: 2 in x)", "another fault", "failed", "another fault"),
    ],
)
def test_a_misleading_error_gives_way_to_the_logged_cause(start, logs, throws, status, reason):
    settings = {"logs": logs, "throws": throws}
    with start(settings=settings) as worker, pytest.raises(CellError, match=reason) as caught:
        worker.expect("ready", 60)
    assert caught.value.status == status


@pytest.fixture
def pack_convolution(start, tmp_path):
    """Gives the layer, its weights, and the packed parameters and states."""

    def packed(settings, side, taps, stride):
        kernel, padding = (taps, taps), (taps // 2, taps // 2)
        conv = layers.Conv("c", ("images",), "n", 3, 16, side, kernel, stride, padding, 1e-5)
        model = Blueprint(["images"], layers=[conv])
        model.write(tmp_path)
        weights = {name: RANDOM.random(shape, "f4") for name, shape in model.shapes.items()}
        save_file(weights, tmp_path / "weights.safetensors")
        with start(settings=settings) as worker:
            worker.expect("ready", 60)
            worker.ask("outputs", 60, label="x")
        buffers = load_file(tmp_path / "x-a.safetensors")
        return conv, weights, buffers["parameters"], buffers["states"]

    return packed


def test_a_kernel_is_trimmed_without_folding_its_norm(pack_convolution):
    _, weights, parameters, states = pack_convolution({"trim": True, "fold": False}, 1, 3, 1)
    expected = [weights["c.weight"][:, :, 1, 1].ravel(), weights["n.weight"], weights["n.bias"]]
    np.testing.assert_array_equal(parameters, np.concatenate(expected))
    np.testing.assert_array_equal(states[:16], weights["n.running_mean"])


@pytest.mark.parametrize(
    ("side", "taps", "stride"), [(1, 1, 1), (1, 3, 1), (2, 3, 1), (2, 3, 2), (3, 3, 2), (4, 3, 2)]
)
def test_a_dense_layer_computes_what_its_convolution_does(pack_convolution, side, taps, stride):
    settings = {"trim": True, "fold": True, "dense": True}
    conv, weights, parameters, _ = pack_convolution(settings, side, taps, stride)
    image = RANDOM.random((side, side, 3))
    padded = np.pad(image, [(taps // 2,), (taps // 2,), (0,)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (taps, taps), (0, 1))
    filtered = np.einsum("yxcij,ocij->yxo", windows[::stride, ::stride], weights["c.weight"])
    gain, shift, mean, variance = (weights[f"n.{part}"] for part in layers.NORM_PARTS)
    expected = ((filtered - mean) / np.sqrt(variance + conv.epsilon) * gain + shift).ravel()
    bias, matrix = np.split(parameters, [expected.size])
    computed = image.ravel() @ matrix.reshape(image.size, expected.size) + bias
    np.testing.assert_allclose(computed, expected, rtol=1e-4, atol=1e-5)
