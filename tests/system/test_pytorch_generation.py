"""PyTorch's paths for generation, held against plain transformers on tiny seeded models."""

from functools import partial

import pytest

from tests import generation_models
from tests.generation_engines import NEW_TOKENS, PROMPT_TOKENS

pytestmark = pytest.mark.frameworks

trial = partial(generation_models.trial, "pytorch")
EXACT = {
    **{name: trial(name, "eager") for name in generation_models.CONFIGS},
    "packed": trial("gpt2", "packed"),
    "beams": trial("llama", "eager", beams=4),
    "compiled-beams": trial("t5", "stock", beams=4),
    # This path replaces the library's attention for the whole process, so it comes last.
    "reductions": trial("mistral", "reductions"),
}
NARROW = {
    "bf16": trial("llama", "eager", "bf16"),
    "int8": trial("llama", "quantised-eager", "int8"),
    "int4": trial("llama", "quantised-eager", "int4"),
}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    python, scratch = generation_models.transformers_python(), tmp_path_factory.mktemp("trials")
    return generation_models.run_trials(python, "pytorch", scratch, NARROW | EXACT)


@pytest.mark.parametrize("name", EXACT)
def test_at_fp32_each_path_has_the_tokens_and_logits_of_plain_generate(seen, name):
    result = seen[name]
    assert result["same_tokens"]
    assert result["error"] < 1e-5
    assert (result["path"], result["warnings"]) == (EXACT[name]["path"], [])
    assert (len(result["token_s"]), result["token_s"]) == (NEW_TOKENS, sorted({*result["token_s"]}))
    if EXACT[name]["beams"] > 1:
        assert result["score_error"] < 1e-4


def test_a_repeated_prompt_is_computed_again_and_each_later_step_takes_one_token(seen):
    for name in ("llama", "packed"):
        assert seen[name]["embedded"] == [PROMPT_TOKENS] + [1] * (NEW_TOKENS - 1)


@pytest.mark.parametrize("name", ["compiled-beams", "reductions"])
def test_one_compiled_graph_serves_every_step_of_every_pass(seen, name):
    assert seen[name]["graphs"] == 1


@pytest.mark.parametrize(
    ("name", "precision", "cache", "matrix_bits", "most_error"),
    [
        ("llama", "fp32", "fp32", 32, 1e-5),
        ("bf16", "bf16", "bf16", 16, 0.05),
        # A scale of 32 bits and a zero point of 8 for each row, of 64 or 128 weights.
        ("int8", "int8", "bf16", 8.6, 0.1),
        # A scale and a zero point of 16 bits for each 32 weights.
        ("int4", "int4", "bf16", 5, 0.6),
    ],
)
def test_each_precision_is_read_back_with_its_bits(
    seen, name, precision, cache, matrix_bits, most_error
):
    result, held = seen[name], seen[name]["generation"]
    # Two layers of attention and gated feed-forward, and the output matrix.
    matrices, table = 2 * 64 * (192 + 3 * 128) + 64 * 320, 64 * 320
    assert (result["precision"], held["cache_precision"]) == (precision, cache)
    assert 8 * held["step_weight_bytes"] / matrices == pytest.approx(matrix_bits, rel=0.04)
    bits = (matrices * matrix_bits + table * max(16, matrix_bits)) / (matrices + table)
    assert held["bits_per_weight"] == pytest.approx(bits, rel=0.04)
    assert result["error"] < most_error
