"""A model's own packages, locked and built on top of its framework."""

import pytest

from tests import onnx_models
from tests.helpers import BRIEF, SHORTEST, tree

FACTORY = """import torch
from einops.layers.torch import Rearrange

def make(batch):
    layers = Rearrange("b h w -> b (h w)"), torch.nn.Linear(16, 4)
    return torch.nn.Sequential(*layers), torch.randn(batch, 4, 4)
"""
NET = ("--model", "net.py:make", "--frameworks", "pytorch:eager")


@pytest.mark.frameworks
def test_a_factory_gets_its_packages_and_a_repeat_gets_the_same_ones(local, tmp_path_factory):
    tree(local.cwd, {"net.py": FACTORY, "requirements.txt": "einops\ntorch==2.1.0\n"})
    done = local("run", *NET, *BRIEF, "--ceiling", "off").ok()
    assert done.statuses == ["ok"]
    ((key, environment),) = done.manifest["environments"].items()
    assert environment["packages"]["torch"] == done.manifest["versions"]["pytorch"]
    lock = (done.folder / f"locks/{key}.txt").read_text()
    assert f"einops=={environment['packages']['einops']} \\\n    --hash=sha256:" in lock

    # With an empty cache, only the result's own locks can spare it from resolving again.
    empty = {"FAIRLAP_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}
    again = local("run", "--from", "latest", "--dry-run", env=empty).ok()
    assert "Resolving" not in again.err
    assert f"{key} (about" in again.err
    assert f"{key.partition('-with-')[0]} (about" in again.err


@pytest.mark.frameworks
def test_a_package_that_needs_another_version_of_the_framework_is_named(local):
    tree(local.cwd, {"net.py": FACTORY})
    done = local("run", *NET, "--requirements", "torchvision==0.16.0", "--dry-run")
    assert done.code == 2
    assert "torchvision==0.16.0 depends on torch==2.1.0" in " ".join(done.err.split())


@pytest.mark.engine
@pytest.mark.usefixtures("containers")
def test_a_layer_is_a_small_image_on_the_frameworks_image(small, engine):
    onnx_models.single(small.cwd / "one.onnx", "Relu")
    flags = ("--model", "one.onnx", "--frameworks", "onnxruntime:stock", "--runtime", "docker")
    done = small("run", *flags, "--requirements", "einops", *SHORTEST, "--ceiling", "off").ok()
    assert done.statuses == ["ok"]
    (environment,) = done.manifest["environments"].values()
    assert {"einops", "onnxruntime"} <= environment["packages"].keys()
    history = engine.api.history(environment["location"])
    parent = next(index for index, step in enumerate(history) if index and step["Tags"])
    assert "fairlap/onnxruntime:" in history[parent]["Tags"][0]
    assert sum(step["Size"] for step in history[:parent]) < 10e6
