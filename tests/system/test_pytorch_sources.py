"""Hub models, exported programs and TorchScript files, saved and loaded by the real libraries."""

import json
import os
import subprocess

import numpy as np
import onnx
import pytest

from orchestrator.app.configure import request
from orchestrator.domain.errors import UsageError
from orchestrator.domain.model_source import source_of
from orchestrator.plan.cases import cases
from tests.helpers import CACHE, ROOT, SHORTEST, Cli, tree
from tests.servers import hub

pytestmark = pytest.mark.frameworks
FLAGS = (*SHORTEST, "--threads", "1", "--ceiling", "off")
TEXT = {"input_ids": [3, 12], "attention_mask": [3, 12]}
# By a name for the case: the flags, and the shapes of the inputs and the outputs at batch 3.
LOADED = {
    "sentences": (
        {"sequence_length": 12},
        TEXT | {"token_type_ids": [3, 12]},
        {"sentence_embedding": [3, 6]},
    ),
    "sharded-gpt": ({}, TEXT, {"logits": [3, 12, 50]}),
    "bart": (
        {},
        TEXT | {"decoder_input_ids": [3, 12]},
        {"logits": [3, 12, 50], "encoder_last_hidden_state": [3, 12, 16]},
    ),
    "bart-classifier": ({}, TEXT, {"logits": [3, 3], "encoder_last_hidden_state": [3, 12, 16]}),
    "whisper": (
        {},
        {"input_features": [3, 8, 20], "decoder_input_ids": [3, 12]},
        {"logits": [3, 12, 50], "encoder_last_hidden_state": [3, 10, 16]},
    ),
    "vit": ({"image_size": 24}, {"pixel_values": [3, 3, 24, 24]}, {"logits": [3, 2]}),
    "timm": ({}, {"pixel_values": [3, 3, 160, 160]}, {"logits": [3, 1000]}),
    "own-code": ({"trust_remote_code": True}, {"input_ids": [3, 128]}, {"sum": [3, 4]}),
    "scaled.pt2": (
        {"axes": "x.1=7"},
        {"x": [3, 7, 8], "pair_0": [4], "mask": [3, 7, 1]},
        {"scores": [3, 7, 4]},
    ),
    "fixed.pt": ({}, {"input": [3, 1, 8, 8]}, {"output": [3, 4, 6, 6]}),
    "convolution.ts": ({"image_size": 5}, {"input": [3, 1, 5, 5]}, {"output": [3, 4, 3, 3]}),
    "branching.pth": ({"axes": "x.1=8"}, {"x": [3, 8]}, {"output": [3, 4]}),
    "traced.pt": ({"sequence_length": 9}, {"input": [3, 9]}, {"output": [3, 9, 3]}),
}
REFUSED = {
    "own-code": "add --trust-remote-code",
    "mixed-up": "its weights lack",
    "branching.pth": "as in --axes x.1=16",
}


@pytest.fixture(scope="module")
def run_script(tmp_path_factory):
    """Runs one of the tests' programs in the environment that hub models get."""
    home = tmp_path_factory.mktemp("models")
    tree(home, {"any/config.json": '{"vocab_size": 1}', "any/model.safetensors": ""})
    env = os.environ | {"FAIRLAP_CACHE_DIR": str(CACHE), "WORKER_CACHE": str(home)}
    flags = ("--frameworks", "pytorch", "--runtime", "local", "--device", "cpu")
    python = Cli(home, env)("build", "--model", "any", *flags).ok().out.split(": ")[1].strip()

    def run(name, given=""):
        command = [python, ROOT / "tests" / name]
        variables = env | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
        return subprocess.check_output(command, cwd=home, env=variables, input=given, text=True)

    run.home = home
    return run


@pytest.fixture(scope="module")
def saved(run_script):
    run_script("saved_models.py")
    return run_script.home


def planned(path, **flags):
    """What a worker would be told of the model."""
    asked = request.read({"model": str(path), "device": "cpu", **flags})
    model = asked.catalog.model(str(path))
    (case,) = cases(asked.options, "inference", model, "cpu", 1, {})
    sizes = source_of(model).fixture_request(model, case, case.axis_sizes)["axes"]
    sizes |= {"image_size": case.image_size} if case.image_size else {}
    call = {"file": path.name, "name": "", "seed": 0, "batch": case.batch, "optional": []}
    return {
        "folder": str(source_of(model).folder_for_reference(model, path)),
        "call": call | {"sizes": sizes, "format": model.format, "loading": model.loading},
    }


@pytest.fixture(scope="module")
def loaded(saved, run_script):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIRLAP_CACHE_DIR", str(saved))
        asked = {f"bare {name}": planned(saved / name) for name in REFUSED}
        asked |= {name: planned(saved / name, batch=3, **LOADED[name][0]) for name in LOADED}
    return json.loads(run_script("loaded_models.py", json.dumps(asked)))


@pytest.mark.parametrize("name", LOADED)
def test_a_model_gets_its_inputs_and_gives_its_outputs(loaded, name):
    assert (loaded[name]["inputs"], loaded[name]["outputs"]) == LOADED[name][1:]
    assert loaded[name]["types"] == ["torch.float32", "torch.float64"]


@pytest.mark.parametrize("name", REFUSED)
def test_a_model_that_needs_a_flag_names_it(loaded, name):
    assert REFUSED[name] in loaded[f"bare {name}"]["refusal"]


def test_sentences_are_padded_at_their_end_and_their_embeddings_normalised(loaded):
    ids, mask, _ = map(np.array, loaded["sentences"]["values"].values())
    assert (np.diff(mask) <= 0).all()
    assert not mask.all()
    assert ((ids != 0) == mask).all()
    assert loaded["sentences"]["norms"] == pytest.approx([1] * 3)


def test_a_traces_tokens_cover_its_table(loaded):
    assert 25 < np.max(loaded["traced.pt"]["values"]["input"]) < 50


def test_a_program_keeps_to_the_sizes_that_it_was_saved_for(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRLAP_CACHE_DIR", str(tmp_path))
    batches = [planned(saved / n)["call"]["batch"] for n in ("scaled.pt2", "fixed.pt", "traced.pt")]
    assert batches == [2, 3, 4]
    for name, flags, words in (
        ("scaled.pt2", {"batch": 65}, "a size from 1 to 64 in its batch"),
        ("fixed.pt", {"batch": 2}, "was exported for a batch of 3"),
        ("fixed.pt", {"image_size": 9}, "was not exported for 9x9 images"),
    ):
        with pytest.raises(UsageError, match=words):
            planned(saved / name, **flags)


def test_a_hub_id_runs_and_its_result_keeps_its_commit(local, saved, tmp_path):
    folder, branches = saved / "sentences", {"main": hub.COMMIT}
    files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    with hub.serving({"lab/sentences": files}, branches=branches) as address:
        local.env |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
        flags = ("--model", "lab/sentences", "--frameworks", "ort:stock")
        done = local("run", *flags, "--sequence-length", "8", "--batch", "2", *FLAGS).ok()
        assert done.statuses == ["ok"]
        (fixture,) = done.manifest["fixtures"].values()
        assert fixture["revision"] == hub.COMMIT

        branches["main"] = "beef".ljust(40, "0")
        assert "Nothing is missing" in local("run", "--resume", done.folder, *flags).ok().err
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "environ", local.env)
            repeated = request.read({}, repeat=str(done.folder))
        assert repeated.catalog.models["lab/sentences"].revision == hub.COMMIT

    # With these after the softmax, no engine would fuse the attention.
    jobs = CACHE.glob("fairlap/converted/pytorch-*/job.json")
    job = max((j for j in jobs if "lab/sentences" in j.read_text()), key=os.path.getmtime)
    graph = onnx.load(job.with_name("model.onnx"), load_external_data=False).graph
    assert {"Softmax", "IsNaN"} & {node.op_type for node in graph.node} == {"Softmax"}


def test_saved_programs_are_exported_with_their_branches(local, saved):
    models = f"{saved}/scaled.pt2,{saved}/branching.pth"
    flags = ("--model", models, "--axes", "x.1=8", "--batch", "3", "--frameworks", "ort:stock")
    assert local("run", *flags, *FLAGS).ok().statuses == ["ok", "ok"]
