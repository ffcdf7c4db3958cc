"""llama.cpp's converter and engine against transformers, on tiny seeded models."""

import json
import os
import subprocess

import pytest

from orchestrator.store import shipped
from tests.generation_models import CONFIGS, transformers_python
from tests.helpers import CACHE, ROOT, Cli, interpreter
from tests.llamacpp_programs import BATCH, NEW_TOKENS, PROMPT_TOKENS

pytestmark = pytest.mark.frameworks

PROGRAMS = ROOT / "tests/llamacpp_programs.py"
FRAMEWORK = shipped.catalog().frameworks["llamacpp"]
LLAMA = CONFIGS["llama"] | {"num_attention_heads": 4, "num_key_value_heads": 2, "pad_token_id": 0}
SCALING = {"rope_theta": 500.0, "factor": 4.0}
ORIGINAL_CONTEXT = {"original_max_position_embeddings": 64}


def with_rope(kind, **settings):
    return LLAMA | {"rope_parameters": {"rope_type": kind, **SCALING, **settings}}


EXACT = {
    "llama": ("llama", LLAMA),
    "tied-with-biases": (
        "llama",
        LLAMA | {"tie_word_embeddings": True, "attention_bias": True, "mlp_bias": True},
    ),
    "linear-rope": ("llama", with_rope("linear")),
    "llama3-rope": (
        "llama",
        with_rope("llama3", low_freq_factor=1.0, high_freq_factor=4.0, **ORIGINAL_CONTEXT),
    ),
    "yarn": ("qwen2", with_rope("yarn", **ORIGINAL_CONTEXT)),
    "mistral": ("mistral", LLAMA | {"head_dim": 32}),
    "qwen2": ("qwen2", LLAMA),
    "qwen3": ("qwen3", LLAMA | {"head_dim": 32}),
    "phi3": ("phi3", LLAMA | {"partial_rotary_factor": 0.75}),
    "t5": ("t5", CONFIGS["t5"]),
}
WITH_GELU = {
    "gpt2": ("gpt2", CONFIGS["gpt2"]),
    "t5-v1.1": (
        "t5",
        CONFIGS["t5"] | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False},
    ),
}
REFUSED = {
    "short-window": ("mistral", LLAMA | {"sliding_window": 16}),
    "relu": ("llama", LLAMA | {"hidden_act": "relu"}),
    "odd-yarn": ("llama", with_rope("yarn", beta_fast=8.0, **ORIGINAL_CONTEXT)),
}
MODELS = EXACT | WITH_GELU | REFUSED | {"gpt2-table": WITH_GELU["gpt2"]}
OTHER_MODELS = {
    "wide": ("llama", LLAMA | {"hidden_size": 256, "intermediate_size": 256}),
    "odd": ("llama", LLAMA | {"hidden_size": 40, "intermediate_size": 72}),
}
CPU_PATHS = [name for name, path in FRAMEWORK.paths.items() if "cpu" in path.devices]
CASES = {
    **{name: (name, "fp32", {}) for name in MODELS},
    **{precision: ("wide", precision, {}) for precision in ("bf16", "fp16", "int8", "int4")},
    **{f"{name}-int4": (name, "int4", {}) for name in ("llama", "gpt2", "t5")},
    "odd-int8": ("odd", "int8", {}),
    **{path: ("llama", "fp16", FRAMEWORK.paths[path].settings) for path in CPU_PATHS},
}


def run_program(python, name, folder, argument, first_import="sys"):
    start = f"import {first_import}, runpy; runpy.run_path({str(PROGRAMS)!a}, None, '__main__')"
    subprocess.run([python, "-c", start, name, folder, json.dumps(argument)], cwd=ROOT, check=True)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llamacpp")
    python = interpreter(Cli(folder, os.environ | {"FAIRLAP_CACHE_DIR": str(CACHE)}), "llama.cpp")
    run_program(transformers_python(), "write_models", folder, MODELS | OTHER_MODELS)
    # The package is imported before NumPy, as it is in a worker.
    run_program(python, "run_engine", folder, CASES, first_import="workloads.llamacpp")
    return json.loads((folder / "results.json").read_text())


def test_every_architecture_of_the_manifest_is_tested():
    tested = {architecture for architecture, _ in (EXACT | WITH_GELU).values()}
    assert tested == set(FRAMEWORK.generation.architectures)


@pytest.mark.parametrize("name", EXACT)
def test_at_fp32_a_batch_has_the_logits_and_tokens_of_transformers(results, name):
    """Each model's first token is its end-of-sequence token, and other prompts ran before."""
    result = results[name]
    assert result["error"] < 1e-5
    assert result["same_tokens"]
    assert (result["version"], result["device"], result["threads"]) == (FRAMEWORK.version, "cpu", 1)
    held = result["generation"]
    assert (result["precision"], held["cache_precision"]) == ("fp32", "fp32")
    assert (held["weight_format"], held["bits_per_weight"]) == ("F32", 32)
    assert not any("GELU" in warning for warning in result["warnings"])


def test_a_repeated_prompt_is_computed_again_and_nothing_else_is_in_the_cache(results):
    steps = [BATCH] * (NEW_TOKENS - 1)
    assert results["llama"]["decoded"] == [BATCH * PROMPT_TOKENS, *steps]
    assert results["llama"]["last_position"] == PROMPT_TOKENS + NEW_TOKENS - 2


@pytest.mark.parametrize("name", WITH_GELU)
def test_at_fp32_gelu_comes_from_a_table_in_fp16_and_the_result_says_so(results, name):
    result = results[name]
    assert 1e-5 < result["error"] < 2 * 2**-10
    assert result["same_tokens"]
    assert any("GELU" in warning for warning in result["warnings"])
    assert "--precision fp16" in result["generation"]["approximation"]


def test_that_table_is_the_cause_of_the_error(results):
    assert results["gpt2-table"]["error"] < results["gpt2"]["error"] / 5


def test_a_step_reads_no_table_that_is_only_looked_up(results):
    layer = 2 * 64 * 64 + 2 * 64 * 32 + 3 * 64 * 128 + 2 * 64
    assert results["llama"]["generation"]["step_weight_bytes"] == 4 * (2 * layer + 64 + 320 * 64)


@pytest.mark.parametrize(
    ("precision", "weight_format", "bits", "error"),
    [
        ("bf16", "BF16", 16, 0.02),
        ("fp16", "F16", 16, 0.005),
        ("int8", "Q8_0", 8.5, 0.08),
        ("int4", "Q4_K_M (81% Q4_K, 19% Q6_K)", 4.9, 0.6),
    ],
)
def test_each_precision_is_read_back_with_its_bits(results, precision, weight_format, bits, error):
    result = results[precision]
    held = result["generation"]
    assert result["precision"] == precision
    assert (held["weight_format"], held["cache_precision"]) == (weight_format, "fp16")
    assert held["bits_per_weight"] == pytest.approx(bits, abs=0.05)
    assert result["error"] < error
    assert not any("4 bits" in warning for warning in result["warnings"])


@pytest.mark.parametrize("name", ["llama-int4", "gpt2-int4", "t5-int4"])
def test_narrow_matrices_keep_more_than_four_bits_and_the_result_says_so(results, name):
    result = results[name]
    assert result["generation"]["bits_per_weight"] > 6
    assert result["error"] < 0.4
    assert any("4 bits" in warning for warning in result["warnings"])


@pytest.mark.parametrize("path", CPU_PATHS)
def test_every_path_on_the_cpu_gives_the_same_tokens(results, path):
    result = results[path]
    assert result["same_tokens"]
    assert result["error"] < 0.005
    assert result["generation"]["cache_precision"] == ("fp32" if path == "fp32-cache" else "fp16")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("short-window", "sliding window of 16 tokens"),
        ("relu", "hidden_act=silu, and this model has relu"),
        ("odd-yarn", "rope scaling (yarn)"),
        ("odd-int8", "is 40 wide"),
    ],
)
def test_what_llamacpp_would_compute_differently_is_refused(results, name, cause):
    assert cause in results[name]["unsupported"]
