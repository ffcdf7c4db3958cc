"""The real frameworks, in the local runtime."""

import json
import math
import shutil
import subprocess

import pytest

from tests.helpers import BRIEF, CACHE, ROOT, STAND_IN_GPUS, interpreter, replace_in
from tests.photos import copy_photos
from tests.unit.samples import CATALOG
from workloads.probe import processor

pytestmark = pytest.mark.frameworks
BOTH = ("pytorch", "tensorflow")


def assert_computes_the_reference(cell):
    assert (cell["status"], cell["threads"], cell["device"]) == ("ok", 1, "cpu")
    assert cell["version"] == CATALOG.frameworks[cell["framework"]].version
    assert cell["output_error"] < 1e-4


@pytest.mark.parametrize("framework", [*BOTH, "openvino", "onnxruntime"])
def test_every_cpu_path_computes_the_reference(local, framework):
    known = CATALOG.frameworks[framework]
    paths = [path for path in known.paths_for("fp32") if "cpu" in known.paths[path].devices]
    # `pointwise` differs from `inductor` for text alone, so test_models.py runs it. The test of the
    # published suite runs `stock` in these two frameworks.
    elsewhere = ("pointwise", "stock") if framework in BOTH else ()
    paths = [path for path in paths if path not in elsewhere]
    names = ",".join(f"{framework}:{path}" for path in paths)
    done = local("run", "--frameworks", names, *BRIEF, "--schedule", "sequential").ok()
    assert [(cell["framework"], cell["path_used"]) for cell in done.cells] == [
        (framework, path) for path in paths
    ]
    for cell in done.cells:
        assert_computes_the_reference(cell)


def test_bf16_runs_in_bf16_or_not_at_all(local):
    names = "pytorch:eager,pytorch:traced,tensorflow:graph,tensorflow:folded-onednn,ov:stock"
    done = local("run", "--frameworks", names, *BRIEF, "--precision", "bf16")
    if processor.facts()["cpu_bf16"]:
        assert all(1e-3 < cell["output_error"] < 0.1 for cell in done.ok().cells)
    else:
        assert (done.code, set(done.statuses)) == (1, {"unsupported"})


@pytest.mark.parametrize(
    ("contender", "file", "old", "new"),
    [
        pytest.param(
            "pytorch:eager",
            "pytorch/models/layered.py",
            "        return ours.Unit(",
            "        module[1].weight.data *= layer.name != 'layer1.1.conv3'\n"
            "        return ours.Unit(",
            id="a dropped block",
        ),
        pytest.param(
            "tensorflow:graph",
            "tensorflow/keras_layers.py",
            "same = layer.stride == 1 and any",
            "same = any",
            id="same padding",
        ),
        pytest.param(
            "pytorch:traced",
            "pytorch/adapter.py",
            "(self._on_host or self._inputs)[name].copy_(torch.from_numpy(values))",
            "pass",
            id="a worker that ignores its input",
        ),
        pytest.param(
            "pytorch:eager",
            "pytorch/models/layered.py",
            "BatchNorm2d(layer.outputs, layer.epsilon)",
            "BatchNorm2d(layer.outputs, 1e-3)",
            id="another epsilon",
        ),
    ],
)
def test_another_function_gets_no_speed(local, data, contender, file, old, new):
    replace_in(data / "workloads" / file, old, new)
    done = local("run", "--frameworks", contender, *BRIEF)
    assert (done.code, done.statuses) == (1, ["wrong_output"])
    assert done.cells[0]["throughput"]["median"] is None
    assert done.cells[0]["output_error"] > 1e-3


def test_a_framework_that_finds_no_gpu_gives_no_cpu_figure(small):
    names = (*BOTH, "onnxruntime")
    pythons = [f"--python={name}={interpreter(small, name)}" for name in names]
    flags = (
        "--frameworks",
        "pytorch:eager,tf:eager,ort:stock",
        "--device",
        "cuda",
        "--precision",
        "fp32",
    )
    done = small("run", *flags, *pythons, *BRIEF, env=STAND_IN_GPUS)
    assert (done.code, done.statuses) == (1, ["failed"] * 3)
    assert all("finds no CUDA device" in cell["reason"] for cell in done.cells)


def flop_per_image(done):
    """Of the convolutions in the fixture's list of layers. The classifier adds under 0.1%."""
    (name,) = done.manifest["fixtures"]
    listed = json.loads((CACHE / "fairlap/fixtures" / name / "shared/layers.json").read_text())
    return sum(
        2
        * math.prod((*conv["kernel"], conv["channels"], conv["outputs"]))
        * (conv["side"] // conv["stride"]) ** 2
        for conv in listed["layers"]
        if conv["kind"] == "Conv"
    )


def test_profiles_list_operators_and_cells_have_their_share_of_the_ceiling(local):
    names = "pytorch:folded,tensorflow:folded,openvino:stock,onnxruntime:stock"
    # Nothing that these libraries write about their user may appear.
    home = {"HOME": str(local.cwd / "home"), "XDG_CACHE_HOME": str(local.cwd / "home/cache")}
    flags = ("--frameworks", names, "--profile", "--ceiling", "on", "--precision", "fp32-strict")
    local("build", "--frameworks", names, *local.flags).ok()
    (local.cwd / "home").mkdir()
    done = local("run", *flags, *BRIEF, env=home).ok()
    assert not [path for path in (local.cwd / "home").rglob("*") if path.is_file()]
    flop = flop_per_image(done)
    for cell in done.cells:
        operators = cell["profile"]["operators"]
        assert 3 <= len(operators) <= 10
        assert sorted(operators, key=lambda operator: -operator["seconds"]) == operators
        assert any("conv" in operator["name"].lower() for operator in operators)
        assert (done.folder / cell["profile"]["trace"]).stat().st_size > 1000
        assert cell["flop_per_s"] / cell["throughput"]["median"] == pytest.approx(flop, rel=0.01)
        assert cell["ceiling_share"] == cell["flop_per_s"] / cell["ceiling"]["flop_per_s"]
    peaks = done.manifest["setups"][done.cells[0]["id"]]["peaks"]
    assert len(peaks) == 4
    assert done.cells[0]["ceiling"] == max(peaks, key=lambda peak: peak["flop_per_s"])
    assert "of ceiling" in done.markdown
    assert "Costliest operators of openvino:stock" in done.out


def test_pytorch_knows_the_settings_of_its_cuda_paths(cli):
    settings = [spec.settings for spec in CATALOG.frameworks["pytorch"].paths.values()]
    script = (
        "import torch; from workloads.pytorch.paths import Settings\n"
        f"paths = [Settings(**given) for given in {settings}]\n"
        "print(len([torch.compile(abs, **p.compile) for p in paths if p.compile is not None]))"
    )
    printed = subprocess.check_output([interpreter(cli, "pytorch"), "-c", script], cwd=ROOT)
    assert int(printed) == sum("compile" in given for given in settings)


def trained(cli):
    """Two photos, in folders named by their ImageNet class: tripod and espresso. In neither
    does a second class come close, so rounding cannot change the answer."""
    for name, label in (("camera.png", "872"), ("coffee.png", "967")):
        copy_photos(cli.cwd / "photos" / label, name)
    return "--weights", "timm/resnet50.a1_in1k", "--dataset", "photos", "--image-size", "224"


def test_trained_weights_recognise_real_photos(full_size):
    flags = ("--frameworks", "pytorch:traced,tensorflow:folded-onednn", *trained(full_size))
    done = full_size("run", *flags, *BRIEF).ok()
    assert done.statuses == ["ok", "ok"]
    for cell in done.cells:
        assert (cell["top1"], cell["accuracy"], cell["top1_agreement"]) == ([872, 967], 1, 1)


def test_int8_passes_in_every_engine_on_trained_weights(full_size):
    flags = ("--frameworks", "pytorch,tensorflow,openvino,onnxruntime", "--precision", "int8")
    done = full_size("run", *flags, *trained(full_size), *BRIEF).ok()
    assert done.statuses == ["ok"] * 4
    for cell in done.cells:
        assert cell["int8_share"] > 0.95
        assert (cell["top1_agreement"], cell["top1_samples"], cell["accuracy"]) == (1, 4, 1)
        assert 5e-3 < cell["output_error"] < cell["tolerance"] < 0.2
    assert "top-1 agreement" in done.out


def test_a_state_dict_at_an_odd_size_in_the_users_own_environment(small, local):
    seeded = local("run", "--frameworks", "pytorch:eager", *BRIEF)
    ((name, fixture),) = seeded.ok().manifest["fixtures"].items()
    python = interpreter(small, "pytorch")
    script = (
        "import sys, pathlib, torch; from workloads.harness.tensors import read\n"
        "weights = {n: torch.from_numpy(v) for n, v in read(pathlib.Path(sys.argv[1])).items()}\n"
        "torch.save({'epoch': 3, 'state_dict': weights}, sys.argv[2])"
    )
    source = CACHE / "fairlap/fixtures" / name / "shared/weights.safetensors"
    subprocess.run([python, "-c", script, source, small.cwd / "w.pt"], cwd=ROOT, check=True)
    flags = ("--weights", "w.pt", "--image-size", "45", "--python", f"torch={python}")
    done = small("run", "--frameworks", "pytorch:eager", "--device", "cpu", *flags, *BRIEF).ok()
    (loaded,) = done.manifest["fixtures"].values()
    assert loaded["sha256"]["weights.safetensors"] == fixture["sha256"]["weights.safetensors"]
    (environment,) = done.manifest["environments"].values()
    assert (environment["location"], environment["lock_sha256"]) == (python, None)


def test_from_repeats_a_result_with_its_own_seed_and_locks(local, data):
    first = local("run", "--frameworks", "tensorflow:folded", "--seed", "7", *BRIEF).ok()
    # The fixture must be made again, and the project's lock has since moved on.
    for name in first.manifest["fixtures"]:
        shutil.rmtree(CACHE / "fairlap/fixtures" / name)
    (data / "docker/tensorflow/requirements-cpu.txt").write_text("gone==0\n")
    replace_in(data / "workloads/tensorflow/manifest.yaml", 'version: "', 'version: "9')
    second = local("run", "--from", first.folder, "--runs", "2")

    def pins(done):
        hashes = [fixture["sha256"] for fixture in done.manifest["fixtures"].values()]
        return hashes, done.manifest["environments"], done.manifest["plan"]["seed"]

    assert pins(second.ok()) == pins(first)
    assert second.summary["repeats"] == first.folder.name
    what = [line.partition(":")[0] for line in second.summary["differences"]]
    assert what == ["workers' code", "--runs"]
    assert "--runs: was 1, now 2" in second.sentences


def test_two_versions_are_compared_in_one_run(local):
    done = local("run", "--frameworks", "tensorflow:folded,tensorflow@2.21.0:folded", *BRIEF).ok()
    assert [cell["version"] for cell in done.cells] == ["2.22.0", "2.21.0"]
    assert "tensorflow-cpu==2.21.0" in (done.folder / "locks/tensorflow-2.21.0-cpu.txt").read_text()
    assert len(done.summary["ratios"]) == 1


def test_the_published_suite_takes_what_the_host_has(small):
    flags = ("--suite", "published", "--runtime", "local")
    done = small("run", *flags, *BRIEF, env={"CUDA_VISIBLE_DEVICES": ""}).ok()
    assert done.statuses == ["unavailable", "ok", "ok"]
    assert [cell["path_used"] for cell in done.cells[1:]] == ["stock", "stock"]
    for cell in done.cells[1:]:
        assert_computes_the_reference(cell)
    departures = "\n".join(done.summary["departures"])
    for words in ("hardware: the CPU", "input: synthetic", "batch: 2", "opennn was not measured"):
        assert words in departures
    assert "published samples/s" in done.out
    assert "107,229 ± 374" in done.out
