"""Holds teacher-forced logits, of shape [rows, steps, vocabulary], against the reference's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.analysis.check import Tensors
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.work import CellError, Status

Array = NDArray[Any]
# Rounding costs some steps more than others, so one step may err by this many tolerances.
_STEP_ALLOWANCE = 4


def logits_of(given: Tensors, reference: Tensors) -> Array:
    shape = reference["logits"].shape
    if "logits" not in given or given["logits"].shape != shape:
        raise CellError(Status.WRONG_OUTPUT, f"it gave no logits of shape {list(shape)}")
    if not np.isfinite(given["logits"]).all():
        raise CellError(Status.WRONG_OUTPUT, "its logits hold NaN or infinity")
    return given["logits"]


def _centred(logits: Array) -> Array:
    """Adding a constant to a step's logits changes no probability, so the constant is removed."""
    wide = logits.astype(np.float64)
    centred: Array = wide - wide.mean(axis=-1, keepdims=True)
    return centred


def errors(logits: Array, exact: Array) -> Array:
    """The relative L2 error of each row at each step."""
    rows = [(_centred(row), _centred(right)) for row, right in zip(logits, exact, strict=True)]
    norm = np.linalg.norm
    return np.stack([norm(row - right, axis=-1) / norm(right, axis=-1) for row, right in rows])


def overall(step_errors: Array) -> float:
    return float(np.sqrt(np.mean(step_errors**2)))


def fault(step_errors: Array, fixture: Fixture, tolerance: float, precision: str) -> str | None:
    """Says how and where the logits are wrong, or None if they are right."""
    assert fixture.generation
    if overall(step_errors) <= tolerance and step_errors.max() <= _STEP_ALLOWANCE * tolerance:
        return None
    index, row = np.argwhere(tolerance < step_errors.T)[0]
    step = fixture.generation.steps[index]
    where = "in the prompt's pass already" if step == 0 else "once the cache is in use"
    return (
        f"its logits err by {overall(step_errors):.1e} overall and by up to "
        f"{step_errors.max():.1e} in one step, and {precision} allows {tolerance:.1e}; they part "
        f"from the reference at new token {step + 1} of prompt {fixture.rows[row] + 1}, {where}"
    )


def _log_probabilities(logits: Array) -> Array:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    normalised: Array = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return normalised


def agreement(logits: Array, reference: Tensors, steps: list[int]) -> dict[str, Any]:
    """The fields of `Agreement` that say how close the two distributions are."""
    divergences, losses = [], []
    for row, exact, tokens in zip(logits, reference["logits"], reference["tokens"], strict=True):
        right = _log_probabilities(exact)
        shortfall = right - _log_probabilities(row)
        divergences.append((np.exp(right) * shortfall).sum(axis=-1))
        losses.append(shortfall[np.arange(len(steps)), tokens[steps]])
    is_same = logits.argmax(axis=-1) == reference["logits"].argmax(axis=-1)
    return {
        "top1_agreement": float(is_same.mean()),
        "kl_divergence": max(0.0, float(np.mean(divergences))),
        "perplexity_ratio": float(np.exp(np.mean(losses))),
        "positions": is_same.size,
    }
