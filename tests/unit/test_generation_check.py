"""The check of generation, on a toy model whose logits are a seeded function of the prefix."""

import itertools
import zlib
from functools import cache

import numpy as np
import pytest
from scipy.special import log_softmax
from scipy.stats import entropy

from orchestrator.analysis.check import check_for
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.run import ReadBack, Run, Turn
from orchestrator.domain.work import Case, CellError
from orchestrator.measure.pace import Pace
from orchestrator.tasks.generation.check_tokens import Choices

VOCABULARY, STEPS, ROWS = 200, 12, [0, 1]
ERRORS = {"fp32": 1e-6, "bf16": 1e-2}


def logits_after(which, row, prefix):
    return seeded_logits(zlib.crc32(repr((which, row, [*map(int, prefix)])).encode()))


@cache
def seeded_logits(seed):
    return 3 * np.random.default_rng(seed).standard_normal(VOCABULARY)


def search(which, row, beams, noise=0.0, seed=0):
    """The best sequence, its log-probability, and the narrowest gap that decided anything."""
    rng, kept, margin = np.random.default_rng(seed), [(0.0, [])], np.inf
    for _ in range(STEPS):
        candidates = []
        for total, prefix in kept:
            noisy = logits_after(which, row, prefix) + 3 * noise * rng.standard_normal(VOCABULARY)
            scores = total + noisy - np.log(np.exp(noisy).sum())
            candidates += [(scores[t], [*prefix, t]) for t in np.argsort(-scores)[: beams + 1]]
        candidates.sort(reverse=True)
        kept, margin = (
            candidates[:beams],
            min(margin, candidates[beams - 1][0] - candidates[beams][0]),
        )
    return kept[0][1], kept[0][0], min(margin, candidates[0][0] - candidates[1][0])


def forced(which, tokens):
    return np.array([[logits_after(which, r, tokens[r][:s]) for s in range(STEPS)] for r in ROWS])


def scored(which, tokens, beams):
    logits = forced(which, tokens)
    scores = log_softmax(logits, axis=-1)
    return {
        "chosen": np.take_along_axis(scores, tokens[..., None], -1)[..., 0],
        "cutoff": np.sort(scores)[..., -beams],
        "spread": logits.std(axis=-1),
    }


class Toy:
    def __init__(self, beams=1, precision="fp32"):
        self.beams = beams
        self.case = Case(
            **{"model": "toy", "task": "generation", "scenario": "latency", "device": "cpu"},
            **{"precision": precision, "batch": len(ROWS), "image_size": None},
            parameters={"prompt_tokens": 4, "new_tokens": STEPS, "beams": beams},
        )
        sizes = {"parameters": 1, "layers": 1, "full_layers": 1, "cache_values_per_token": 1}
        self.fixture = Fixture(
            **dict.fromkeys(("id", "weights", "dataset", "made_with"), ""),
            **{"sha256": {}, "samples": [], "rows": ROWS, "errors": ERRORS},
            **{"fault_error": 0.5, "other_input_error": 1.4},
            generation=sizes
            | {"vocabulary": VOCABULARY, "encoder_decoder": False, "chose_tokens": True}
            | {"prompt_flop": 1, "step_flop": 1, "steps": list(range(STEPS))},
        )
        self.references = {}
        for which in "ab":
            tokens, _, margins = map(
                np.array, zip(*(search(which, r, beams) for r in ROWS), strict=True)
            )
            self.references[which] = scored(which, tokens, beams) | {"tokens": tokens}
            self.references[which] |= {"beam_margin": margins, "logits": forced(which, tokens)}

    def outputs(self, beams=None, seed=0):
        """What a right engine gives, with the precision's usual error."""
        noise, outputs = ERRORS[self.case.precision], {}
        for which in "ab":
            found = [search(which, row, beams or self.beams, noise, seed) for row in ROWS]
            tokens, totals, _ = map(np.array, zip(*found, strict=True))
            outputs[which] = {"tokens": tokens, "scores": totals, "first_token_s": np.ones(1)}
        exact = self.references["b"]["logits"]
        noisy = exact + 3 * noise * np.random.default_rng(seed).standard_normal(exact.shape)
        outputs["b"]["logits"] = noisy
        return outputs

    def verify(self, outputs, run=None):
        check, run = check_for(self.case), run or Run(cell="c", round=1)
        asked = check.to_score(outputs, self.references, self.fixture, self.case)
        scores = {
            f"{which}.{name}": values
            for which, tokens in asked.items()
            for name, values in scored(which, tokens, self.beams).items()
        }
        check.verify(run, outputs, self.references | {"scores": scores}, self.fixture, self.case)
        return run

    def refusal(self, outputs, run=None):
        with pytest.raises(CellError) as raised:
            self.verify(outputs, run)
        assert raised.value.status == "wrong_output"
        return raised.value.reason


@pytest.mark.parametrize(("beams", "precision"), list(itertools.product((1, 4), ERRORS)))
def test_a_right_engine_passes_even_where_greedy_decoding_parts_at_a_tie(beams, precision):
    toy = Toy(beams, precision)
    same = [
        toy.verify(toy.outputs(seed=seed)).generation.same_tokens for seed in range(12 // beams)
    ]
    if beams == 1:
        assert all(same) == (precision == "fp32")


def test_a_wrong_choice_in_the_timed_loop_is_caught_although_the_forced_logits_are_right():
    toy = Toy()
    outputs = toy.outputs()
    prefix = outputs["a"]["tokens"][1, :-1]
    outputs["a"]["tokens"][1, -1] = np.argsort(logits_after("a", 1, prefix))[-2]
    assert f"as new token {STEPS} of prompt 2 of input a" in toy.refusal(outputs)


def test_an_engine_that_ignores_its_prompt_is_caught():
    toy = Toy()
    outputs = toy.outputs()
    outputs["b"]["tokens"] = outputs["a"]["tokens"]
    assert "of input b" in toy.refusal(outputs)


def test_one_bad_step_is_caught_and_named():
    toy = Toy()
    outputs = toy.outputs()
    outputs["b"]["logits"][1, 7] *= 1.001
    assert "at new token 8 of prompt 2" in toy.refusal(outputs)


def test_an_engines_approximation_explains_its_failure_and_does_not_excuse_it():
    toy, run = Toy(), Run(cell="c", round=1)
    run.read_back = ReadBack(
        **{"version": "1", "device": "cpu", "precision": "fp32", "threads": 1, "path": "stock"},
        generation={"weight_format": "F32", "bits_per_weight": 32, "step_weight_bytes": 1}
        | {"cache_precision": "fp32", "approximation": "it looks GELU up"},
    )
    outputs = toy.outputs()
    outputs["b"]["logits"] *= 1.0002
    assert toy.refusal(outputs, run).endswith("; it looks GELU up")


def test_a_constant_added_to_the_logits_is_no_error():
    toy = Toy()
    outputs = toy.outputs()
    outputs["b"]["logits"] += 50
    assert toy.verify(outputs).output_error < 2e-6


def test_a_beam_with_the_score_of_another_is_caught():
    toy = Toy(beams=4)
    outputs = toy.outputs()
    outputs["a"]["scores"][0] += 0.1
    assert "its cache may not follow its beams" in toy.refusal(outputs)


def test_greedy_decoding_does_not_pass_for_beam_search():
    toy = Toy(beams=4)
    assert "is not the reference's" in toy.refusal(toy.outputs(beams=1))


def test_where_a_near_tie_could_explain_a_worse_beam_it_gets_a_warning():
    toy = Toy(beams=4, precision="bf16")
    assert not Toy(beams=4).verify(Toy(beams=4).outputs()).warnings
    (warning,) = toy.verify(toy.outputs(beams=1)).warnings
    assert "too few beams" in warning


def test_at_4_bits_noisy_choices_pass_and_random_ones_do_not():
    case, rng, tolerance = Toy().case, np.random.default_rng(0), 0.8

    def check(logits, tokens):
        chosen = np.take_along_axis(logits, tokens[..., None], -1)[..., 0]
        scores = {"chosen": chosen, "cutoff": logits.max(-1), "spread": logits.std(-1)}
        Choices("a", ROWS, tokens, scores).check(case, tolerance, {}, None)

    for _ in range(20):
        logits, noise = rng.standard_normal((2, len(ROWS), 32, VOCABULARY))
        check(logits, (logits + tolerance * noise).argmax(-1))
        # Each of these is a token of middling likelihood, which passes by itself.
        with pytest.raises(CellError, match="on average"):
            check(logits, np.argsort(logits)[..., VOCABULARY * 3 // 5])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda tokens: tokens[:, :5], f"it stopped after 5 of {STEPS} tokens"),
        (lambda tokens: np.tile(tokens, 2), f"where {STEPS} were asked for"),
        (lambda tokens: tokens[:1], "no tokens of shape"),
        (lambda tokens: tokens.astype(np.float32), "no tokens of shape"),
        (lambda tokens: tokens - VOCABULARY, "outside the model's vocabulary"),
    ],
)
def test_ill_formed_tokens(spoil, words):
    toy = Toy()
    outputs = toy.outputs()
    outputs["a"]["tokens"] = spoil(outputs["a"]["tokens"])
    assert words in toy.refusal(outputs)


def test_only_a_later_check_may_go_without_input_b():
    toy = Toy()
    only_a = toy.outputs() | {"b": {}}
    assert "no tokens for input b" in toy.refusal(only_a)
    run = toy.verify(only_a, toy.verify(toy.outputs()))
    assert run.generation.positions == len(ROWS) * STEPS


def test_the_divergence_is_scipys():
    toy = Toy(precision="bf16")
    outputs = toy.outputs()
    right, given = (np.exp(log_softmax(t["b"]["logits"], -1)) for t in (toy.references, outputs))
    expected = entropy(right, given, axis=-1).mean()
    assert toy.verify(outputs).generation.kl_divergence == pytest.approx(expected)


def test_a_repeated_prompt_that_costs_nothing_gets_a_warning():
    toy = Toy()
    outputs = toy.outputs()
    assert not toy.verify(outputs).warnings
    outputs["a"]["first_token_s"], outputs["b"]["first_token_s"] = np.array([[0.002], [0.1]])
    assert "prefix cache" in toy.verify(outputs).warnings[0]


@pytest.mark.parametrize(
    ("gaps", "words"),
    [
        ([0.01] * 3, "it timed 3 steps"),
        ([1.0] * STEPS, "add up to more"),
        ([1e-6] * STEPS, "cover under half of every pass"),
        ([0.9] + [0.0] * (STEPS - 1), "no later time"),
        (None, "did not give the times"),
    ],
)
def test_token_times_must_fit_their_pass(gaps, words):
    case = Toy().case
    turn = Turn(depth=1, seconds=[1, 1], token_seconds=gaps and [gaps, gaps])
    run = Run(cell="c", round=1, turns=[turn])
    with pytest.raises(CellError, match=words):
        check_for(case).verify_turns(run, case)


def test_a_long_generation_counts_for_several_turns():
    pace = Pace(turns=8, window_s=1, warmup_cap_s=1, queued=False, least_queue_s=0)
    within = Pace(**vars(pace) | {"is_timed_within": True})
    assert [within.turns_for(seconds) for seconds in (0.1, 1.0, 60)] == [8, 4, 1]
    assert pace.turns_for(60) == 8
