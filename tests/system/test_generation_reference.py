"""The reference of generation, held against plain transformers and against enumeration."""

import json
import subprocess

import numpy as np
import pytest

from tests.generation_models import tiny_model, transformers_python
from tests.helpers import ROOT

pytestmark = pytest.mark.frameworks


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    """Gives what one function of tests/generation_reference.py returned."""
    folders = tiny_model("llama").parent, tmp_path_factory.mktemp("reference")
    command = [transformers_python(), "-m", "tests.generation_reference", *folders]
    everything = json.loads(subprocess.check_output(command, cwd=ROOT))

    def result(name):
        assert "result" in everything[name], everything[name]["failure"]
        return everything[name]["result"]

    return result


def test_whole_or_streamed_it_gives_the_logits_of_a_plain_call(observed):
    errors = observed("passes")
    assert len(errors) == 15
    assert {name: pair for name, pair in errors.items() if not max(pair) < 2e-6} == {}


def test_long_sequences_take_an_attention_that_needs_little_memory(observed):
    attention, error = observed("long_sequences")
    assert attention == "sdpa"
    assert error < 2e-6


def test_a_model_is_streamed_when_memory_is_short_and_then_holds_one_layer(observed):
    seen = observed("residency")
    assert seen["streams"] == [False, True]
    assert seen["held"] == [[[layer], False] for layer in range(4)]


def test_its_search_finds_what_transformers_does_without_a_cache(observed):
    found = observed("searches")
    assert [name for name, (ours, theirs) in found.items() if ours != theirs] == []
    assert found["llama 1"][0] != found["llama 4"][0]


def test_the_margin_of_a_beam_search_is_its_narrowest_decision(observed):
    ours, enumerated = observed("margin")
    assert ours == pytest.approx(enumerated, abs=1e-4)


def test_a_fixture_holds_the_scores_of_the_checked_rows_and_steps(observed):
    seen = observed("fixture")
    steps = seen["facts"]["generation"]["steps"]
    assert (len(steps), steps[:2], steps[-1]) == (64, [0, 1], 69)
    assert seen["shapes"]["reference-b"]["logits"] == [2, 64, 320]
    assert seen["shapes"]["inputs-b"] == {"forced_tokens": [3, 70], "input_ids": [3, 8]}
    assert seen["forces_its_own"]
    assert seen["agreement_is_greedy"]
    errors = [*seen["differences"].values(), *seen["scorer"].values(), seen["agreement_error"]]
    assert max(errors) < 1e-4


def test_one_token_of_prompt_and_of_output_is_enough(observed):
    for facts in observed("smallest"):
        assert facts["generation"]["steps"] == [0]
        assert 0 < facts["errors"]["fp32"] < 1e-5 < facts["fault_error"]


def test_a_streamed_fixture_says_that_it_chose_no_tokens(observed):
    facts = observed("streamed_fixture")
    model = facts["generation"]
    assert "one layer at a time" in facts["reference"]
    assert (model["chose_tokens"], model["layers"], model["full_layers"]) == (False, 2, 32)
    assert 0.01 < facts["errors"]["int4"] < facts["other_input_error"] / 3


def test_emulated_errors_grow_as_bits_go_and_are_near_the_real_ones(observed):
    seen = observed("errors")
    errors = [seen["emulated"][name][name] for name in ("fp32", "fp16", "bf16", "int8", "int4")]
    assert errors == sorted(set(errors))
    assert all(0.5 < ratio < 2 for ratio in seen["real_over_emulated"])
    np.testing.assert_allclose(seen["int4"], [[7, 3, 0.7, -0.3], [14, 6, 0, 0]], rtol=1e-6)


def test_flops_are_those_that_pytorch_counts(observed):
    found = observed("flop")
    assert [name for name, (ours, theirs, _) in found.items() if ours != theirs] == []
    # Keys and values of two layers. The Llama has one head of 32 for them, and GPT-2 has two.
    assert (found["llama"][2], found["gpt2"][2]) == (128, 256)


def test_prompts_have_their_exact_length_inside_the_tokenizers_marks(observed):
    seen = observed("prompts")
    prose = seen["prose"]["a"] + seen["prose"]["b"]
    assert len({*prose, *seen["other seed"]["a"]}) == 9
    assert all(text.startswith("<s>") and text.endswith("</s>") for text in prose)
    assert (seen["one"]["a"], seen["one"]["notes"]) == (["<s>exactly twenty bytes</s>"], [])
    assert seen["texts"][0] == seen["texts"][1]


def test_a_users_prompts_are_filled_at_the_front_or_cut_at_the_end_and_that_is_said(observed):
    own, many = observed("prompts")["own"], observed("prompts")["many"]
    assert own["a"][0].endswith("\n\nWhy é?</s>")
    assert own["a"][1] == "<s>long long long long </s>"
    assert ["cut at their end" in own["notes"][0], "filled" in own["notes"][1]] == [True, True]
    endings = [many[which][0].split()[-1] for which in ("a", "b", "agreement")]
    assert endings == ["first</s>", "second</s>", "third</s>"]


@pytest.mark.parametrize(
    ("case", "start", "words"),
    [
        ("no tokenizer", "refused", "it has no tokenizer"),
        ("broken tokenizer", "refused", "--requirements"),
        ("broken tokenizer, no prompts", "notes", "random tokens"),
        ("no head", "refused", "lm_head.weight"),
        ("nan", "refused", "NaN or infinite"),
        ("cut short", "refused", "its files are whole"),
        ("cut short, streamed", "refused", "its files are whole"),
        ("no generator", "refused", "causal language model"),
        ("quantised", "refused", "already quantised"),
        ("beams", "refused", "Lower --beams"),
    ],
)
def test_a_bad_checkpoint_gets_its_cause_and_the_way_out(observed, case, start, words):
    message = observed("refusals")[case]
    assert message.startswith(start)
    assert words in message


def test_the_built_in_models_have_their_published_sizes(observed):
    sizes = {
        name: (model["parameters"], model["cache_bytes"], model["epsilons"])
        for name, model in observed("parameters").items()
    }
    assert sizes == {
        "gpt-j-6b": (6_050_882_784, 458_752, [1e-5]),
        "llama2-7b": (6_738_415_616, 524_288, [1e-5]),
        "biogpt-large": (1_571_188_800, 307_200, [1e-5]),
    }


def test_seeded_weights_are_the_same_in_any_16_bit_type_and_at_any_depth(observed):
    seen = observed("seeded_files")
    assert seen.pop("shards") > 1
    assert seen == {
        **{"layers": 3, "types": ["torch.bfloat16"], "fp16_holds_them": True},
        **{"cut_is_a_part": True, "same_for_another_seed": [], "constant": []},
    }


def test_at_full_depth_a_seeded_model_shows_each_fault_far_above_bf16s_rounding(observed):
    for errors, different_tokens, _spread in observed("seeded_behaviour").values():
        rounding = errors.pop("bf16")
        assert min(errors.values()) > 6 * rounding
        assert different_tokens > 5
