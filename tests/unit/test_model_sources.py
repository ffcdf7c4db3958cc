"""Finding hub models, their folders and PyTorch's files, which takes no framework."""

import json
import os
import zipfile

import pytest

from orchestrator.app.configure import request
from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.domain.model_source import source_of
from orchestrator.domain.progress import Progress
from orchestrator.inputs import own_models
from tests.helpers import tree
from tests.servers import hub

BERT = {"architectures": ["BertModel"], "vocab_size": 50, "max_position_embeddings": 64}
SHARDS = ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")
INDEX = json.dumps({"weight_map": dict(zip("ab", SHARDS, strict=True))})
SAVED = {"config.json": json.dumps(BERT), "model.safetensors": "weights"}
SENTENCES = {
    "config.json": json.dumps(BERT),
    "tokenizer.json": "{}",
    "modules.json": json.dumps([{"path": ""}, {"path": "1_Pooling"}, {"path": "2_Dense"}]),
    "1_Pooling/config.json": "{}",
    "2_Dense/pytorch_model.bin": "dense",
    "model.safetensors.index.json": INDEX,
    **dict.fromkeys(SHARDS, "shard"),
}
NOT_NEEDED = ("pytorch_model.bin", "tf_model.h5", "onnx/config.json", "modeling.py", "README.md")
NEWER = "beef".ljust(40, "0")


@pytest.fixture(autouse=True)
def _at_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("HF_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("FAIRLAP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def served(monkeypatch):
    """The branches of a hub with a few models, and the names of the files that it has served."""
    repositories = {
        "lab/sentences": SENTENCES | dict.fromkeys(NOT_NEEDED, "other"),
        "lab/gated": SAVED,
        "lab/onnx-only": {"config.json": "{}", "onnx/model.onnx": ""},
    }
    models = {i: {n: text.encode() for n, text in f.items()} for i, f in repositories.items()}
    branches, fetched = {"main": hub.COMMIT, "next": NEWER}, []
    with hub.serving(models, ["lab/gated"], branches, fetched) as address:
        monkeypatch.setenv("HF_ENDPOINT", address)
        yield branches, fetched


def found(given, **flags):
    asked = request.read({"model": given, **flags})
    return asked.catalog.model(asked.options.model[0]), asked.options


def mounted(model):
    folder = source_of(model).folder_for_reference(model, None)
    files = [path for path in folder.rglob("*") if not path.is_dir()]
    assert not any(path.is_symlink() for path in files)
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_only_a_models_own_files_are_fetched_and_its_weights_last(served, monkeypatch):
    model, options = found("https://huggingface.co/lab/sentences")
    assert (model.name, options.model) == ("lab/sentences", [f"lab/sentences@{hub.COMMIT}"])
    assert not set(SHARDS) & set(served[1])
    assert own_models.downloads_gb([model]) == {
        "lab/sentences, unless the hub's cache has it": pytest.approx(15e-9)
    }
    own_models.fetch([model], options, Progress())
    assert mounted(model) == SENTENCES
    assert set(served[1]) <= SENTENCES.keys()

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert found("lab/sentences")[0] == model


def test_a_revision_is_resolved_to_its_commit(served):
    assert found("lab/sentences@next")[0].revision == NEWER
    with pytest.raises(UsageError, match="has no such revision"):
        found("lab/sentences@absent")


def test_a_gated_model_needs_a_token(served, monkeypatch):
    with pytest.raises(UsageError, match=r"--model: lab/gated is a gated model.*HF_TOKEN"):
        found("lab/gated")
    monkeypatch.setenv("HF_TOKEN", hub.TOKEN)
    assert found("lab/gated")[0].revision == hub.COMMIT


@pytest.mark.parametrize(
    ("given", "offline", "words"),
    [
        ("lab/misspelt", "0", "Check its spelling"),
        ("lab/onnx-only", "0", "Give the path of its ONNX file, such as onnx/model.onnx"),
        ("lab/sentences", "1", "the model hub did not serve it"),
    ],
)
def test_an_id_that_cannot_be_had_is_given_its_cause(served, monkeypatch, given, offline, words):
    monkeypatch.setenv("HF_HUB_OFFLINE", offline)
    with pytest.raises(FairlapError, match=words):
        found(given)


def test_a_folder_is_mounted_without_its_links_and_other_files(tmp_path):
    tree(tmp_path, {"blobs/1": "weights", "saved/optimizer.pt": "", "saved/modeling.py": "1/0"})
    tree(tmp_path, {"saved/config.json": SAVED["config.json"]})
    (tmp_path / "saved/model.safetensors").symlink_to("../blobs/1")
    model, _ = found("saved")
    assert (model.name, model.sequence_length, model.longest) == ("saved", 64, 64)
    assert mounted(model) == SAVED
    assert mounted(found("saved", trust_remote_code=True)[0]) == SAVED | {"modeling.py": "1/0"}

    tree(tmp_path, {"blobs/1": "trained again"})
    assert found("saved")[0].file.sha256 != model.file.sha256
    assert mounted(found("saved")[0])["model.safetensors"] == "trained again"


def test_a_built_in_name_comes_before_a_folder(tmp_path):
    tree(tmp_path / "distilbert", SAVED)
    assert (found("distilbert")[0].format, found("./distilbert/")[0].format) == (None, "hub")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"notes.txt": ""}, "it has no config.json"),
        ({"config.json": "{}"}, "it has neither model.safetensors nor pytorch_model.bin"),
        ({"adapter_config.json": "{}"}, "it is an adapter"),
        (SAVED | {"config.json": "{"}, "its config.json is not JSON"),
        (SAVED | {"config.json": "[]"}, "does not describe a model"),
        (SAVED | {"config.json": "{}"}, "no model of text, images or audio"),
        (SAVED | {"model.safetensors": "version https://git-lfs.github.com"}, "git lfs pull"),
        (SAVED | {"modules.json": '[{"path": "../other"}]'}, "no path inside the model's folder"),
        (
            {"config.json": "{}", "model.safetensors.index.json": INDEX, SHARDS[0]: ""},
            f"it lacks 1 of its 2 shards, such as {SHARDS[1]}",
        ),
    ],
)
def test_a_folder_that_is_no_whole_model_is_given_its_cause(tmp_path, files, words):
    tree(tmp_path / "saved", files)
    with pytest.raises(UsageError, match=f"cannot use {tmp_path}/saved: .*{words}"):
        found("saved")


@pytest.mark.parametrize(
    ("members", "words"),
    [
        (["data.pkl", "data/0"], "written by torch.save"),
        (["data/aotinductor/model/model.so"], "AOTInductor"),
        (["models/model.json"], "its graph cannot be read"),
        (["notes.txt"], "no model that PyTorch saved"),
        (b"\x80\x02 an older checkpoint", "written by torch.save"),
        (b"PK\x03\x04 half a download", "cut short"),
        (b"", "no model that PyTorch saved"),
    ],
)
def test_a_file_that_is_no_program_is_told_by_its_content(tmp_path, members, words):
    if isinstance(members, bytes):
        (tmp_path / "net.pth").write_bytes(members)
    else:
        with zipfile.ZipFile(tmp_path / "net.pth", "w") as archive:
            for name in members:
                archive.writestr(f"net/{name}", "not read as code")
    with pytest.raises(UsageError, match=words):
        found("net.pth")


@pytest.mark.parametrize(
    ("given", "suggested"),
    [
        ("resnet18", "timm/resnet18.a1_in1k"),
        ("resnet101", "timm/resnet101.a1_in1k"),
        ("distilgpt2", "distilbert/distilgpt2"),
        ("resnte50", "resnet50"),
        ("bert-bse", "bert-base"),
        ("inception-v4", None),
        ("resnext50", None),
        ("deberta-base", None),
    ],
)
def test_a_suggestion_is_the_same_model(given, suggested):
    with pytest.raises(UsageError, match="unknown model") as raised:
        found(given)
    hint = str(raised.value).partition("Did you mean '")[2].partition("'")[0]
    assert (hint or None) == suggested
