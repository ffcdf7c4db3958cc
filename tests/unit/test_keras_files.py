"""What the orchestrator reads of a Keras file or a SavedModel, without TensorFlow."""

import json
import zipfile

import pytest

from orchestrator.app.configure import request
from orchestrator.domain.errors import UsageError
from orchestrator.domain.model_source import source_of
from tests.helpers import tree

INPUT = {"class_name": "InputLayer", "config": {"batch_shape": [4, 32, 32, 3]}}
LAMBDA = {"class_name": "Lambda", "config": {"function": {"class_name": "__lambda__"}}}
CUSTOM = {"class_name": "Gate", "module": None, "registered_name": "Gate"}


def keras_file(path, *layers, **more):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("config.json", json.dumps({"config": {"layers": layers}, **more}))
    return path


def found(path, **flags):
    return request.read({"model": str(path), **flags}).catalog.model(str(path))


def test_a_keras_file_gives_its_sizes_and_runs_wherever_it_can_be_converted(tmp_path):
    file = keras_file(tmp_path / "a.keras", INPUT, compile_config={"loss": CUSTOM})
    model = found(file)
    assert (model.batch, model.image_size, model.requirements) == (4, 32, ["tf2onnx>=1.17"])
    frameworks = request.read({"model": str(file)}).options.frameworks
    assert sorted(frameworks) == ["onnxruntime", "openvino", "tensorflow"]


def test_code_in_a_keras_file_needs_the_users_trust(tmp_path):
    with pytest.raises(UsageError, match=r"Lambda layer.*--trust-remote-code"):
        found(keras_file(tmp_path / "a.keras", LAMBDA))
    assert found(tmp_path / "a.keras", trust_remote_code=True).loading["trusted"]
    with pytest.raises(UsageError, match=r"the code of Gate.*custom_objects\.py"):
        found(keras_file(tmp_path / "b.keras", CUSTOM), trust_remote_code=True)
    tree(tmp_path, {"custom_objects.py": "raise SystemExit('this must not run here')"})
    with pytest.raises(UsageError, match="--trust-remote-code"):
        found(tmp_path / "b.keras")
    assert found(tmp_path / "b.keras", trust_remote_code=True).surroundings


def test_trusted_custom_objects_bring_the_modules_beside_them(tmp_path):
    file = keras_file(tmp_path / "a.keras", INPUT)
    tree(tmp_path, {"custom_objects.py": "from gates import Gate", "gates.py": "", "notes.txt": ""})
    untrusted, trusted = found(file), found(file, trust_remote_code=True)
    assert {*source_of(untrusted).files(untrusted)} == {"model.keras"}
    assert {*source_of(trusted).files(trusted)} == {"model.keras", "custom_objects.py", "gates.py"}
    tree(tmp_path, {"gates.py": "Gate = None"})
    assert found(file, trust_remote_code=True).surroundings != trusted.surroundings


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.keras", b"PK\x03\x04cut", "cut short"),
        ("a.keras", b"", "not a Keras file"),
        ("a.keras", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("a.weights.h5", b"\x89HDF", "weights without their model"),
        ("frozen.pb", b"\n", "a frozen graph"),
    ],
)
def test_a_file_that_holds_no_model_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        found(tmp_path / name)


def test_hdf5_under_the_newer_name_is_loaded_as_hdf5(tmp_path):
    (tmp_path / "old.keras").write_bytes(b"\x89HDF\r\n")
    assert found(tmp_path / "old.keras").loading["keras_file"] == "model.h5"


def test_a_saved_model_is_known_by_its_weights_and_brings_its_requirements(tmp_path):
    files = {"saved_model.pb": "graph", "variables/variables.index": "1", "requirements.txt": "six"}
    folder = tree(tmp_path / "served", files)
    before = found(folder)
    assert (before.format, before.requirements) == ("saved_model", ["six", "tf2onnx>=1.17"])
    assert found(f"{folder}/saved_model.pb:encode").loading["signature"] == "encode"
    tree(folder, {"variables/variables.index": "2"})
    assert found(folder).loading["sha256"] != before.loading["sha256"]
