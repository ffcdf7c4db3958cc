"""`--weights` with a hub id: the real client and its cache, against a hub on this host."""

import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT, tree
from tests.servers import hub

MODELS = {
    "lab/both": {"model.safetensors": b"safetensors", "pytorch_model.bin": b"pickle"},
    "lab/older": {"pytorch_model.bin": b"pickle"},
    "lab/sharded": {"model.safetensors.index.json": b"{}"},
    "lab/older-sharded": {"pytorch_model.bin.index.json": b"{}"},
    "lab/onnx-only": {"model.onnx": b"onnx"},
}
FETCH = """
import os
import sys
from orchestrator.app.context.run_context import open_workspace
from orchestrator.domain.errors import FairlapError
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.inputs.hub import download

before = dict(os.environ)
with open_workspace(Options(index_url="http://127.0.0.1/simple"), Progress()) as workshop:
    for hub_id in sys.argv[1:]:
        try:
            print(download(hub_id, workshop).read_text())
        except FairlapError as error:
            print(type(error).__name__, error)
assert os.environ == before, "a caller's environment was changed"
"""


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """By whether the hub was online, and by id: the file's content, or the error."""
    folder = tmp_path_factory.mktemp("hub")
    env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    env |= {"HF_HOME": str(folder), "FAIRLAP_CACHE_DIR": str(folder), "no_proxy": "127.0.0.1"}
    ids = [*MODELS, "lab/gated", "lab/misspelt", "lab/in--valid"]

    def fetch(**variables):
        command = [sys.executable, "-c", FETCH, *ids]
        out = subprocess.check_output(command, cwd=ROOT, env=env | variables, text=True)
        return dict(zip(ids, out.splitlines(), strict=True))

    with hub.serving(MODELS, gated=["lab/gated"]) as address:
        env["HF_ENDPOINT"] = address
        return {"online": fetch(), "offline": fetch(HF_HUB_OFFLINE="1")}


@pytest.mark.parametrize("state", ["online", "offline"])
def test_either_file_is_found_and_safetensors_is_preferred(answers, state):
    assert (answers[state]["lab/both"], answers[state]["lab/older"]) == ("safetensors", "pickle")


@pytest.mark.parametrize(
    ("state", "hub_id", "kind", "words"),
    [
        ("online", "lab/gated", "UsageError", "Accept its terms"),
        ("online", "lab/sharded", "UsageError", "split into shards"),
        ("online", "lab/older-sharded", "UsageError", "split into shards"),
        ("offline", "lab/sharded", "UsageError", "split into shards"),
        ("online", "lab/onnx-only", "UsageError", "has neither model.safetensors nor"),
        ("online", "lab/misspelt", "UsageError", "Check its spelling"),
        ("online", "lab/in--valid", "UsageError", "Check its spelling"),
        ("offline", "lab/misspelt", "FairlapError", "Check the id and the network"),
    ],
)
def test_a_model_that_cannot_be_had_is_given_its_true_cause(answers, state, hub_id, kind, words):
    answer = answers[state][hub_id]
    assert answer.startswith(kind)
    assert words in answer
    assert ("spelling" in answer) == ("spelling" in words)


def test_a_folder_of_shards_is_refused_as_such(cold):
    tree(cold.cwd, {"saved/model.safetensors.index.json": "{}"})
    done = cold("run", "--weights", "saved", "--dry-run")
    assert (done.code, "saved is split into shards" in done.err) == (2, True)
