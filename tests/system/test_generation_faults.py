"""The typical faults of generation, planted in the real engine, are all called wrong."""

import shutil

import pytest
import yaml

from tests.generation_models import tiny_model
from tests.helpers import ROOT, SHORTEST

pytestmark = pytest.mark.frameworks

FAULTS = ("cache-off-by-one", "rotary-neighbours", "beams-not-reordered", "stops-early")


@pytest.fixture
def run_paths(local, data):
    shutil.copy(ROOT / "tests/faulty_generation.py", data / "workloads/pytorch/faulty.py")
    file = data / "workloads/pytorch/manifest.yaml"
    manifest = yaml.safe_load(file.read_text())
    manifest["command"][-1] += ".faulty"
    manifest["paths"] |= dict.fromkeys(FAULTS, manifest["paths"]["eager"])
    file.write_text(yaml.safe_dump(manifest))

    def run(paths, *flags):
        done = local(
            *("run", "--task", "generation", "--model", tiny_model("llama"), *SHORTEST, *flags),
            *("--prompt-tokens", 12, "--new-tokens", 10, "--batch", 2, "--threads", 1),
            *("--ceiling", "off", "--frameworks", ",".join(f"pytorch:{path}" for path in paths)),
        )
        return {cell["path"]: (cell["status"], cell["reason"] or "") for cell in done.cells}

    return run


def test_faults_of_greedy_decoding(run_paths):
    expected = {
        "cache-off-by-one": "at new token 2 of prompt 1, once the cache is in use",
        "rotary-neighbours": "at new token 1 of prompt 1, in the prompt's pass already",
        "stops-early": "it stopped after 9 of 10 tokens",
    }
    outcomes = run_paths(expected)
    for path, words in expected.items():
        assert outcomes[path][0] == "wrong_output"
        assert words in outcomes[path][1]


def test_beams_must_take_their_caches_along(run_paths):
    outcomes = run_paths(["eager", "beams-not-reordered"], "--beams", 4)
    assert outcomes["eager"] == ("ok", "")
    assert outcomes["beams-not-reordered"][0] == "wrong_output"
