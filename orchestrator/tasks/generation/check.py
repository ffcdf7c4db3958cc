"""Generation is checked token by token. docs/generation-check.md gives the reasons.

Choosing a token is discontinuous, so two right engines may part at a near tie and never meet again.
The reference therefore judges each engine on the engine's own tokens, and compares logits only
where both were made to follow the same ones.
"""

from collections.abc import Mapping

import numpy as np

from orchestrator.analysis.check import OutputCheck, Tensors, check_not_too_exact
from orchestrator.analysis.tolerances import ErrorBand, output_band
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.generation import Agreement
from orchestrator.domain.run import Run
from orchestrator.domain.work import Case, CellError, Status
from orchestrator.tasks.generation import check_logits, check_times, check_tokens

_TOKENS_KEPT = 64
# A repeated prompt that is this much quicker than a new one was probably not computed again.
_CACHED_TIMES_QUICKER, _CACHED_SECONDS_QUICKER = 5, 0.02
_PREFIX_CACHE = (
    "a repeated prompt reached its first token over five times as fast as a new one; turn off the "
    "engine's prefix cache, or run again on a quiet machine"
)


def _checked_tokens(
    outputs: Mapping[str, Tensors], fixture: Fixture, case: Case
) -> dict[str, np.ndarray]:
    """The checked rows of the tokens for each input that has any. Raises if one is ill-formed."""
    assert fixture.generation
    for given in filter(None, outputs.values()):
        check_tokens.check_form(given.get("tokens"), case, fixture.generation.vocabulary)
    return {which: given["tokens"][fixture.rows] for which, given in outputs.items() if given}


def _note_tokens(run: Run, tokens: np.ndarray, reference: Tensors, fixture: Fixture) -> None:
    assert fixture.generation
    assert run.generation
    noted: dict[str, object] = {"tokens": tokens[0, :_TOKENS_KEPT].tolist()}
    if fixture.generation.chose_tokens:
        differing = np.flatnonzero((tokens != reference["tokens"]).any(axis=0))
        noted["same_tokens"] = not differing.size
        noted["first_difference"] = int(differing[0]) if differing.size else None
    run.generation = run.generation.model_copy(update=noted)


def _note_prefix_cache(run: Run, outputs: Mapping[str, Tensors]) -> None:
    repeated, new = (float(np.sum(outputs[which].get("first_token_s", 0))) for which in "ab")
    if repeated and new > max(_CACHED_TIMES_QUICKER * repeated, repeated + _CACHED_SECONDS_QUICKER):
        run.warnings.append(_PREFIX_CACHE)


class GenerationCheck(OutputCheck):
    def band(self, fixture: Fixture, case: Case) -> ErrorBand:
        return output_band(fixture, case, self.arithmetic(case))

    def to_score(
        self,
        outputs: Mapping[str, Tensors],
        references: Mapping[str, Tensors],
        fixture: Fixture,
        case: Case,
    ) -> Tensors:
        return {
            which: tokens
            for which, tokens in _checked_tokens(outputs, fixture, case).items()
            if not np.array_equal(tokens, references[which]["tokens"])
        }

    def verify(
        self,
        run: Run,
        outputs: Mapping[str, Tensors],
        references: Mapping[str, Tensors],
        fixture: Fixture,
        case: Case,
    ) -> None:
        assert fixture.generation
        allowed, is_first = self.band(fixture, case), run.generation is None
        tokens = _checked_tokens(outputs, fixture, case)
        if missing := [which for which in ("ab" if is_first else "a") if which not in tokens]:
            raise CellError(Status.WRONG_OUTPUT, f"it gave no tokens for input {missing[0]}")
        if is_first:
            self._verify_logits(run, outputs["b"], references["b"], fixture, case)
            _note_prefix_cache(run, outputs)
        scored = references.get("scores", {})
        for which, chosen in tokens.items():
            own = {k.partition(".")[2]: v for k, v in scored.items() if k.startswith(f"{which}.")}
            given = outputs[which].get("scores")
            choices = check_tokens.Choices(which, fixture.rows, chosen, own or references[which])
            doubts = choices.check(case, allowed.tolerance, references[which], given)
            run.warnings += [doubt for doubt in doubts if doubt not in run.warnings]
        _note_tokens(run, tokens["a"], references["a"], fixture)
        assert run.generation
        text = scored["a.text"].tobytes().decode(errors="replace") if "a.text" in scored else None
        run.generation = run.generation.model_copy(update={"text": text or fixture.generation.text})
        if is_first:
            check_not_too_exact(run.output_error or 0, allowed, case.precision)

    def _verify_logits(
        self, run: Run, given: Tensors, reference: Tensors, fixture: Fixture, case: Case
    ) -> None:
        assert fixture.generation
        steps, logits = fixture.generation.steps, check_logits.logits_of(given, reference)
        errors = check_logits.errors(logits, reference["logits"])
        run.output_error = check_logits.overall(errors)
        if fault := check_logits.fault(
            errors, fixture, self.band(fixture, case).tolerance, case.precision
        ):
            engine = run.read_back.generation if run.read_back else None
            if engine and engine.approximation:
                fault += f"; {engine.approximation}"
            raise CellError(Status.WRONG_OUTPUT, fault)
        run.generation = Agreement(**check_logits.agreement(logits, reference, steps))

    def evaluate(self, run: Run, given: Tensors, reference: Tensors, fixture: Fixture) -> None:
        assert fixture.generation
        assert run.generation
        logits = check_logits.logits_of(given, reference)
        figures = check_logits.agreement(logits, reference, fixture.generation.steps)
        run.generation = run.generation.model_copy(update=figures)

    def verify_turns(self, run: Run, case: Case) -> None:
        check_times.check(run, case.value_of("new_tokens"))


CHECK = GenerationCheck()
