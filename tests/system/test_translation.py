"""MLPerf's Transformer: as a Pegasus checkpoint, and as TensorFlow's own model and search."""

import json
import os
import subprocess

import numpy as np
import pytest

from orchestrator.store import shipped
from tests.generation_models import transformers_python
from tests.helpers import CACHE, ROOT, Cli, interpreter

pytestmark = pytest.mark.frameworks

NAME = "mlperf-transformer"
# One for each kind of cache and of tracing, as (path, precision, beams).
RUNS = [
    ("eager", "fp32", 4),
    ("stock", "fp32", 4),
    ("stock", "fp32", 1),
    ("folded", "fp32", 4),
    ("folded", "fp32", 1),
    ("stock", "bf16", 4),
    ("folded", "bf16", 4),
]
IN_TENSORFLOW = """
import dataclasses, json, sys
import numpy as np
from workloads.harness.adapter import Job
from workloads.tensorflow.generation import TensorFlowEngine

forced, results = np.load("expected.npz")["forced"], []
for path, precision, beams, settings in json.loads(sys.argv[1]):
    sizes = {"prompt_tokens": 5, "new_tokens": forced.shape[1], "beams": beams}
    job = Job(
        "small", "generation", None, 3, "cpu", precision, 1, path, settings,
        definition="network", parameters=sizes,
    )
    engine, prompts, logits = TensorFlowEngine(job), job.inputs("a")["input_ids"], []
    engine.forced_logits(prompts, forced, lambda _, step: logits.append(step))
    generated = dataclasses.asdict(engine.generate(prompts))
    read_back = dataclasses.asdict(engine.read_back())
    results.append(generated | read_back | {"logits": np.stack(logits, 1)})
print(json.dumps(results, default=np.ndarray.tolist))
"""


def output_of(command, folder):
    env = {"PYTHONPATH": str(ROOT), "WORKER_MODEL": ".", "WORKER_FIXTURE": "fixture"}
    done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("translation")
    config = json.dumps(shipped.catalog().models[NAME].config)
    output_of([transformers_python(), "-m", "tests.translation_in_pytorch", ".", config], folder)
    return folder


@pytest.fixture(scope="module")
def expected(checkpoint):
    return dict(np.load(checkpoint / "expected.npz"))


@pytest.fixture(scope="module")
def in_tensorflow(checkpoint):
    cli = Cli(checkpoint, os.environ | {"FAIRLAP_CACHE_DIR": str(CACHE)})
    paths = shipped.catalog().frameworks["tensorflow"].paths
    runs = json.dumps([(*run, paths[run[0]].settings) for run in RUNS])
    output = output_of([interpreter(cli, "tensorflow"), "-c", IN_TENSORFLOW, runs], checkpoint)
    return dict(zip(RUNS, json.loads(output), strict=True))


def test_it_has_mlperfs_number_of_parameters(expected):
    assert expected["parameters"] == shipped.catalog().models[NAME].cost.parameters == 211_047_424


def test_the_checkpoint_computes_what_pytorchs_own_transformer_does(expected):
    # So tight a bound also tells the layer norms' epsilon from Pegasus's own.
    np.testing.assert_allclose(expected["logits"], expected["library_logits"], rtol=0, atol=1e-10)


def test_the_small_model_tells_beam_search_from_greedy_search(expected):
    assert (expected["tokens-1"] != expected["tokens-4"]).any()
    assert len(np.unique(expected["tokens-4"])) > 3


@pytest.mark.parametrize("run", [run for run in RUNS if run[1] == "fp32"], ids=str)
def test_tensorflow_searches_as_transformers_does(in_tensorflow, expected, run):
    result, beams = in_tensorflow[run], run[2]
    np.testing.assert_allclose(result["logits"], expected["logits"], rtol=0, atol=2e-5)
    assert result["tokens"] == expected[f"tokens-{beams}"].tolist()
    if beams > 1:
        np.testing.assert_allclose(result["scores"], expected["scores"], rtol=1e-5)


@pytest.mark.parametrize("run", RUNS, ids=str)
def test_tensorflow_reads_back_how_it_ran(in_tensorflow, expected, run):
    result, precision = in_tensorflow[run], run[1]
    assert result["precision"] == result["generation"]["cache_precision"] == precision
    assert result["generation"]["bits_per_weight"] == {"fp32": 32, "bf16": 16}[precision]
    assert len(result["token_s"]) == expected["forced"].shape[1]
    assert not [warning for warning in result["warnings"] if "traced" in warning]
    error = np.linalg.norm(result["logits"] - expected["logits"])
    assert error < 0.03 * np.linalg.norm(expected["logits"])
