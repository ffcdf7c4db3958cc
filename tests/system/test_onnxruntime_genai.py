"""ONNX Runtime GenAI's converter and engine, held against transformers on tiny seeded models."""

import json
import os
import subprocess

import pytest
import yaml

from tests.generation_models import converter_python, tiny_model
from tests.helpers import ROOT, cli_for_a_module

pytestmark = pytest.mark.frameworks

MANIFEST = yaml.safe_load((ROOT / "workloads/onnxruntime_genai/manifest.yaml").read_bytes())
ARCHITECTURES = MANIFEST["generation"]["architectures"]
# The rounding of fp32 gives about 1e-6.
FP32_ERROR = 1e-5


def trial(architecture, path="reused", **changes):
    settings = MANIFEST["paths"][path].get("settings", {})
    return {"architecture": architecture, "settings": settings, **changes}


def rotary(rope_type, **settings):
    return {"rope_parameters": {"rope_type": rope_type, "rope_theta": 1e4, **settings}}


_LONG = rotary("longrope", type="longrope", short_factor=[1.5] * 16, long_factor=[3.0] * 16)
EXACT = {
    **{name: trial(name) for name in ARCHITECTURES},
    **{f"{name}-beams": trial(name, beams=4) for name in ("llama", "gpt2", "t5", "pegasus")},
    **{path: trial("llama", path) for path in ("stock", "fused", "growing", "sleeping")},
    "every-token-ends": trial("llama", config={"eos_token_id": list(range(128))}),
    "one-prompt": trial("gpt2", batch=1, threads=2),
    "two-generators": trial("gpt2", batch=35),
    "two-generators-with-encoder": trial("t5", batch=33, beams=2),
    "gated-t5": trial(
        "t5", config={"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    ),
    "scaled-gpt2": trial("gpt2", config={"scale_attn_by_inverse_layer_idx": True}),
    "gemma-scale": trial("gemma", config={"hidden_size": 96}),
    "window": trial("mistral", config={"sliding_window": 5}),
    "window-beams": trial("gemma2", config={"sliding_window": 5}, beams=3),
    "linear-rotary": trial("llama", config=rotary("linear", factor=4.0)),
    "long-rotary": trial("phi3", config=_LONG | {"original_max_position_embeddings": 32}),
}
NARROW = {
    "int8": trial("llama", precision="int8"),
    "int8-fp32-activations": trial("llama", "fp32-activations", precision="int8"),
    "int8-t5": trial("t5", precision="int8"),
    "int4": trial("llama", precision="int4"),
    "int4-shared-embedding": trial("gpt2", precision="int4"),
    "cuda-fp16": trial("gpt2", precision="fp16", built_for="cuda"),
    "cuda-int8": trial("gptj", precision="int8", built_for="cuda"),
}
REFUSED = {
    "graph-batch": (trial("llama", "graph"), "only at batch 1"),
    "odd-heads": (trial("llama", config={"head_dim": 24}), "multiple of 16"),
    "encoder-on-gpu": (trial("t5", precision="fp16", built_for="cuda"), "Use --device cpu"),
    "unknown": (trial("starcoder2"), "no builder for the architecture starcoder2"),
}


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    cli = cli_for_a_module(tmp_path_factory.mktemp("run"))
    return cli(
        *("run", "--task", "generation", "--model", str(tiny_model("t5")), "--beams", "4"),
        *("--frameworks", "onnxruntime:reused", "--runtime", "local", "--device", "cpu"),
        *("--prompt-tokens", "8", "--new-tokens", "6", "--threads", "1", "--quick"),
        *("--run-seconds", "0.1", "--monitor", "off", "--ceiling", "off"),
    )


@pytest.fixture(scope="module")
def seen(benchmark, tmp_path_factory):
    """What tests/genai_driver.py saw, in the converter's environment, which the benchmark built."""
    home = tmp_path_factory.mktemp("genai")
    python = converter_python("onnxruntime_genai")
    trials = EXACT | NARROW | {name: refused for name, (refused, _) in REFUSED.items()}
    subprocess.run(
        [python, "-m", "tests.genai_driver", home, json.dumps(trials)],
        cwd=ROOT,
        env=os.environ | MANIFEST["env"] | {"OMP_NUM_THREADS": "1"},
        check=True,
    )
    return json.loads((home / "seen.json").read_bytes())


def test_an_encoder_decoder_with_beams_passes_the_output_check(benchmark):
    assert benchmark.ok().statuses == ["ok"]


def test_the_manifest_lists_the_architectures_that_have_a_builder(seen):
    assert seen["architectures"] == ARCHITECTURES


def test_tokens_and_forced_logits_are_those_of_transformers(seen):
    assert [name for name in EXACT if seen[name]["tokens"] != seen[name]["expected"]] == []
    assert [name for name in EXACT if not seen[name]["logit_error"] < FP32_ERROR] == []


def test_generation_goes_on_after_the_end_of_sequence_token(seen):
    assert seen["every-token-ends"]["tokens"] == seen["llama"]["tokens"]


def test_a_repeated_prompt_is_computed_again_in_full(seen):
    assert seen["llama"]["attended_shape"] == seen["stock"]["attended_shape"] == [2, 11]


def test_a_batch_that_runs_in_parts_gets_a_warning(seen):
    assert seen["llama"]["read_back"]["warnings"] == []
    assert "ran in parts" in seen["two-generators"]["read_back"]["warnings"][0]


def test_each_step_has_its_own_time(seen):
    for name in ("llama", "t5-beams", "two-generators"):
        times = seen[name]["token_s"]
        assert (len(times), times) == (7, sorted(set(times)))


def test_narrow_weights_keep_the_logits_as_close_as_their_bits_allow(seen):
    for name, narrow in NARROW.items():
        most = {"fp16": 0.01, "int8": 0.06, "int4": 0.5}[narrow["precision"]]
        assert FP32_ERROR < seen[name]["logit_error"] < most, name
        assert seen[name]["read_back"]["precision"] == narrow["precision"]
    assert seen["int8-fp32-activations"]["logit_error"] < seen["int8"]["logit_error"]


def test_threads_weights_and_cache_are_read_back(seen):
    assert [seen[name]["read_back"]["threads"] for name in ("llama", "one-prompt")] == [1, 2]
    # Two layers of attention and gated feed-forward, and the output matrix.
    matrices, norms, table = 2 * 64 * (192 + 3 * 128) + 64 * 128, 5 * 64, 128 * 64
    # Each block of 32 quantised weights has a scale of 32 bits.
    for name, bits in {"llama": 32, "int8": 9, "int4": 5}.items():
        held = seen[name]["read_back"]["generation"]
        step_bits = bits * matrices + 32 * norms
        assert (held["step_weight_bytes"], held["cache_precision"]) == (step_bits / 8, "fp32")
        assert held["bits_per_weight"] == (step_bits + 32 * table) / (matrices + norms + table)
    for name in ("cuda-fp16", "cuda-int8"):
        assert seen[name]["providers"] == ["cuda"]
        assert seen[name]["read_back"]["generation"]["cache_precision"] == "fp16"
        # It was built for CUDA, but this is where it ran.
        assert seen[name]["read_back"]["device"] == "cpu"


def test_what_genai_lacks_is_refused_with_the_way_out(seen):
    for name, (_, words) in REFUSED.items():
        assert words in seen[name]["unsupported"]
