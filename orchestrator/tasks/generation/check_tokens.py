"""Judges the tokens that an engine's timed loop chose, by the reference's scores for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.analysis.check import Tensors
from orchestrator.domain.work import Case, CellError, Status

Array = NDArray[Any]
# A tolerance is relative to the spread of a step's logits, and is about three times the typical
# error of one logit. A choice rests on two logits, and the largest logits err the most.
_TIE_IN_TOLERANCES = 6
# Likewise for a sum of log-probabilities, whose errors partly cancel.
_SUM_IN_TOLERANCES = 4
# Few steps of a sequence are near ties, so its tokens fall short by far less on average.
_MEAN_TIE_IN_TOLERANCES = 2
_WORSE_BEAM = (
    "its best beam is less likely than the reference's, by more than rounding; a near tie during "
    "the search can cause that, but so can a search with too few beams, so try another --seed"
)


def _wrong(reason: str) -> CellError:
    return CellError(Status.WRONG_OUTPUT, reason)


def check_form(tokens: Array | None, case: Case, vocabulary: int) -> None:
    new_tokens = case.value_of("new_tokens")
    if tokens is None or tokens.dtype != np.int64 or tokens.shape[:-1] != (case.batch,):
        raise _wrong(f"it gave no tokens of shape {[case.batch, new_tokens]}")
    if (count := tokens.shape[1]) < new_tokens:
        raise _wrong(f"it stopped after {count} of {new_tokens} tokens")
    if count > new_tokens:
        raise _wrong(f"it gave {count} tokens where {new_tokens} were asked for")
    if tokens.min() < 0 or tokens.max() >= vocabulary:
        raise _wrong(f"it gave a token outside the model's vocabulary of {vocabulary:,}")


@dataclass(frozen=True)
class Choices:
    """The tokens of the checked rows for one input."""

    which: str
    rows: list[int]
    tokens: Array
    # The reference's scores of these tokens: `chosen`, `cutoff` and `spread`, each [rows, steps].
    scores: Tensors

    def check(
        self, case: Case, tolerance: float, reference: Tensors, claimed: Array | None
    ) -> list[str]:
        """Raises if the tokens are wrong, and returns warnings if they are only doubtful.

        `claimed` has the log-probability that the engine gives each of its sequences.
        """
        beams = case.value_of("beams")
        self._check_each_token(beams, tolerance)
        self._check_on_average(tolerance)
        if beams == 1:
            return []
        slack = _SUM_IN_TOLERANCES * tolerance * np.linalg.norm(self.scores["spread"], axis=1)
        if claimed is not None:
            self._check_claim(claimed, case.batch, slack)
        if "beam_margin" not in reference:
            return []
        self._check_search(reference, slack)
        is_worse = reference["chosen"].sum(axis=1) - self._totals > slack
        return [_WORSE_BEAM] if is_worse.any() else []

    def _prompt(self, row: int) -> str:
        return f"prompt {self.rows[row] + 1} of input {self.which}"

    @property
    def _totals(self) -> Array:
        totals: Array = self.scores["chosen"].sum(axis=1, dtype=np.float64)
        return totals

    def _check_each_token(self, beams: int, tolerance: float) -> None:
        """A beam survives only if fewer than `beams` of its own other continuations beat it."""
        deficit = self.scores["cutoff"] - self.scores["chosen"]
        tie = _TIE_IN_TOLERANCES * tolerance * self.scores["spread"]
        for step, row in np.argwhere((deficit > tie).T)[:1]:
            rival = "likeliest token" if beams == 1 else f"last of the {beams} likeliest tokens"
            raise _wrong(
                f"as new token {step + 1} of {self._prompt(row)} it chose "
                f"{self.tokens[row, step]}, whose log-probability in the reference is "
                f"{deficit[row, step]:.2g} below that of the {rival}; rounding explains "
                f"{tie[row, step]:.2g}"
            )

    def _check_on_average(self, tolerance: float) -> None:
        """At 4 bits a tie is so wide that most tokens would pass one by one."""
        deficits = np.maximum(self.scores["cutoff"] - self.scores["chosen"], 0).mean(axis=1)
        # The allowance shrinks from that of one token towards that of a long sequence.
        by_chance = (_TIE_IN_TOLERANCES - _MEAN_TIE_IN_TOLERANCES) / self.tokens.shape[1] ** 0.5
        most = (
            (_MEAN_TIE_IN_TOLERANCES + by_chance) * tolerance * self.scores["spread"].mean(axis=1)
        )
        for row in np.flatnonzero(deficits > most)[:1]:
            raise _wrong(
                f"its tokens for {self._prompt(row)} are on average {deficits[row]:.2g} below the "
                f"reference's choices in log-probability; rounding explains {most[row]:.2g}"
            )

    def _check_claim(self, claimed: Array, batch: int, slack: Array) -> None:
        """Beams whose caches are mixed up give a sequence the score of another."""
        if claimed.shape != (batch,):
            raise _wrong(f"it gave no scores of shape {[batch]}")
        for row in np.flatnonzero(~(np.abs(claimed[self.rows] - self._totals) <= slack))[:1]:
            raise _wrong(
                f"it gives its best beam for {self._prompt(row)} a log-probability of "
                f"{claimed[self.rows[row]]:.3f}, and the reference gives the same tokens "
                f"{self._totals[row]:.3f}; its cache may not follow its beams"
            )

    def _check_search(self, reference: Tensors, slack: Array) -> None:
        """Where the reference's search met no near tie, every right search ends as it did."""
        differs = (self.tokens != reference["tokens"]).any(axis=1)
        for row in np.flatnonzero(differs & (reference["beam_margin"] > slack))[:1]:
            raise _wrong(
                f"its best beam for {self._prompt(row)} has a log-probability of "
                f"{self._totals[row]:.3f} and is not the reference's, which has "
                f"{reference['chosen'][row].sum():.3f} and met no near tie"
            )
