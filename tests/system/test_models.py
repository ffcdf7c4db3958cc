"""Each family of models and each task in the real frameworks, at reduced depth."""

import re

import pytest

from tests.helpers import BRIEF, SHORTEST, replace_in
from tests.photos import copy_photos

pytestmark = pytest.mark.frameworks
SIZES = {
    "resnext101": ("--image-size", "32"),
    "inception-v3": ("--image-size", "107"),
    **dict.fromkeys(("bert-base", "distilbert", "transformer-base"), ("--sequence-length", "16")),
}


@pytest.fixture
def run(local):
    def running(model, names, *flags):
        case = "--model", model, *SIZES[model], "--batch", "3" if "training" in flags else "2"
        return local("run", "--frameworks", names, *case, *SHORTEST, *flags)

    return running


@pytest.mark.parametrize(
    ("model", "names", "unit"),
    [
        ("resnext101", "pt:folded,tf:folded", "images"),
        ("inception-v3", "pt:folded,tf:folded", "images"),
        ("bert-base", "pt:folded,tf:folded", "sentences"),
        ("transformer-base", "pt:pointwise,tf:folded-xla", "tokens"),
    ],
)
def test_each_family_computes_the_reference_in_four_engines(run, model, names, unit):
    # One of them takes each pass's input from the host, in every engine.
    inputs = "host" if model == "bert-base" else "resident"
    done = run(model, f"{names},ov:stock,ort:stock", "--inputs", inputs).ok()
    assert done.statuses == ["ok"] * 4
    (fixture,) = done.manifest["fixtures"].values()
    for cell in done.cells:
        assert cell["output_error"] < cell["tolerance"] == 1e-4 < fixture["fault_error"] / 1000
        assert cell["unit"] == unit


@pytest.mark.parametrize(
    ("model", "old", "new"),
    [
        ("resnext101", "x += shortcut", "pass"),
        ("inception-v3", "torch.cat(parts, 1)", "torch.cat(parts[::-1], 1)"),
        ("bert-base", "mask[:, None, None] != 0", "None"),
        ("transformer-base", "layer.heads, layer.causal", "layer.heads, False"),
    ],
)
def test_a_structural_fault_is_caught_in_each_family(run, data, model, old, new):
    replace_in(data / "workloads/pytorch/layers.py", old, new)
    done = run(model, "pytorch:eager")
    assert (done.code, done.statuses) == (1, ["wrong_output"])
    assert done.cells[0]["output_error"] > 0.05


@pytest.mark.parametrize("model", ["inception-v3", "distilbert", "transformer-base"])
def test_each_family_trains_as_the_reference_does(run, model):
    # A batch of three has one row twice, which the reference weights.
    done = run(model, "pytorch:fused,tensorflow:graph", "--task", "training").ok()
    (fixture,) = done.manifest["fixtures"].values()
    assert fixture["training"]["checked"] > 0.9 * fixture["training"]["tensors"]
    for cell in done.cells:
        assert (cell["status"], cell["output_error"] < 1e-3) == ("ok", True)
        assert cell["update_error"] < 0.1
        assert cell["readings"]["peak_host_memory_bytes"] > 1e8
    assert "projected epoch" in done.out


STEP = "self._scaler.step(self._optimiser)"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (
            STEP,
            f"self.odd = not vars(self).get('odd'); self.odd or {STEP}",
            "(losses|updates) err|missing",
        ),
        (
            STEP,
            f"self._model.trained['transformer.layer.0.ffn.lin1.bias'].grad *= 0; {STEP}",
            "lin1.bias is 0 times",
        ),
        ("switch(dropout)", "switch(False)", "the dropout asked for is 0.1"),
    ],
    ids=["a skipped step", "a frozen layer", "no dropout while timed"],
)
def test_training_that_does_less_gets_no_speed(run, data, old, new, reason):
    replace_in(data / "workloads/pytorch/training.py", old, new)
    done = run("distilbert", "pytorch:eager", "--task", "training")
    assert (done.code, done.cells[0]["throughput"]["median"]) == (1, None)
    assert re.search(reason, done.cells[0]["reason"])


def test_one_photo_leaves_seeded_weights_as_sharp_a_check_as_noise(full_size):
    copy_photos(full_size.cwd / "photos", "rocket.jpg")
    flags = ("--frameworks", "pytorch:eager", "--dataset", "photos")
    assert "error allowed: 1.0e-04" in full_size("run", *flags, *BRIEF).ok().markdown


def test_the_crossover_suite_gives_the_cpus_half(small):
    copy_photos(small.cwd / "photos", "camera.png", "coffee.png", "rocket.jpg")
    flags = ("--suite", "crossover", "--runtime", "local", "--frameworks", "pytorch,tensorflow")
    flags += ("--task", "transfer,loader,matmul", "--matrix-size", "128", "--transfer-size", "1MB")
    flags += ("--dataset", "photos", "--workers", "2", "--inputs", "resident")
    done = small("run", *flags, "--image-size", "32", *BRIEF, env={"CUDA_VISIBLE_DEVICES": ""}).ok()
    tasks = ("transfer", "loader", "matmul", "inference")
    assert [(c["task"], c["status"]) for c in done.cells] == [
        (t, "ok") for t in tasks for _ in "ab"
    ]
    assert [gain["across"] for gain in done.summary["gains"]] == ["loader"] * 2
    assert done.cells[4]["flop_per_s"] == pytest.approx(done.cells[4]["units_per_s"] * 2 * 128**3)
    assert "This is the CPU's half" in done.sentences
