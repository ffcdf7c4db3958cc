import os
import pickle
import zipfile

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.unit.samples import CATALOG, blueprint
from workloads.harness import tensors
from workloads.models import resnet
from workloads.reference import weights_file

RESNET = "resnet", CATALOG.models["resnet50"].config


def zeros(classes=10):
    return {
        name: np.zeros(shape, "f2")
        for name, shape in blueprint("resnet50", classes=classes).shapes.items()
    }


def test_our_safetensors_are_the_librarys(tmp_path):
    values = {"b": np.arange(6, dtype="f4").reshape(2, 3).T, "a": np.ones(3, "f8")}
    tensors.write(tmp_path / "ours", values)
    np.testing.assert_equal(load_file(tmp_path / "ours"), values)
    save_file(load_file(tmp_path / "ours"), tmp_path / "theirs", {"format": "pt"})
    np.testing.assert_equal(tensors.read(tmp_path / "theirs"), values)


def test_a_wrappers_prefix_and_any_number_of_classes_are_taken(tmp_path):
    stored = {f"module.{name}": values for name, values in zeros(37).items()}
    save_file(stored | {"module.bn1.num_batches_tracked": np.zeros(1, "i8")}, tmp_path / "w")
    weights_file.check(*RESNET, tmp_path / "w")
    loaded = weights_file.load("resnet", tmp_path / "w")
    assert {name: values.shape for name, values in loaded.items()} == blueprint(
        "resnet50", classes=37
    ).shapes


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("resnet.embedder.embedder.convolution.weight", "conv1.weight"),
        ("resnet.encoder.stages.2.layers.5.layer.1.normalization.bias", "layer3.5.bn2.bias"),
        (
            "resnet.encoder.stages.0.layers.0.shortcut.convolution.weight",
            "layer1.0.downsample.0.weight",
        ),
        ("classifier.1.bias", "fc.bias"),
    ],
)
def test_the_names_of_transformers_are_understood(theirs, ours):
    assert resnet.canonical_name(theirs) == ours


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"conv1.weight": np.zeros((64, 3, 3, 3), "f2")}, r"\[64, 3, 3, 3\], not \[64, 3, 7, 7\]"),
        ({"layer3.6.conv1.weight": np.zeros(1, "f2")}, "layer3.6.conv1.weight is no part"),
        ({"fc.bias": None}, "fc.bias is missing"),
    ],
)
def test_another_models_weights_are_refused(tmp_path, change, message):
    save_file({n: v for n, v in (zeros() | change).items() if v is not None}, tmp_path / "w")
    with pytest.raises(weights_file.WeightsError, match=message):
        weights_file.check(*RESNET, tmp_path / "w")


@pytest.mark.parametrize(
    ("keep", "message"), [(0, "neither"), (50, "neither"), (10**6, "cut short")]
)
def test_a_file_cut_short_is_refused(tmp_path, keep, message):
    save_file(zeros(), tmp_path / "w")
    os.truncate(tmp_path / "w", keep)
    with pytest.raises(weights_file.WeightsError, match=message):
        weights_file.check(*RESNET, tmp_path / "w")


def test_pickled_code_is_refused_without_being_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(tmp_path / "w.pt", "w") as file:
        file.writestr("w/data.pkl", pickle.dumps({"conv1.weight": MakesAFolder()}))
    with pytest.raises(weights_file.WeightsError, match="pickled code"):
        weights_file.check(*RESNET, tmp_path / "w.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("prefix", ["backbone.", "module.encoder_q.", "model.net._orig_mod."])
def test_any_prefix_is_taken(tmp_path, prefix):
    save_file({prefix + name: values for name, values in zeros().items()}, tmp_path / "w")
    weights_file.check(*RESNET, tmp_path / "w")
    assert weights_file.load("resnet", tmp_path / "w", RESNET[1]).keys() == zeros().keys()


def test_the_keys_that_were_found_are_named(tmp_path):
    stored = {f"backbone.{name}": v for name, v in zeros().items() if not name.startswith("fc.")}
    save_file(stored | {"head.0.weight": np.zeros((3, 2048), "f2")}, tmp_path / "w")
    with pytest.raises(
        weights_file.WeightsError, match=r"fc\.weight is missing.* are backbone\.\*, head\.\*;"
    ):
        weights_file.check(*RESNET, tmp_path / "w")
