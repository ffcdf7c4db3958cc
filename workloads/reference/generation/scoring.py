"""What the reference makes of a continuation: the scores of its tokens, and some steps' logits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from workloads.harness.tensors import Array, Tensors
from workloads.reference.generation import anatomy, forward
from workloads.reference.generation.checkpoint import Checkpoint, fits_in_memory
from workloads.reference.subject import RefusalError

SCORES = ("chosen", "best", "cutoff", "spread")
# A pass of at most this many FLOPs takes only seconds in float64.
_CHEAP_FLOP = 1e12


def widest_type(checkpoint: Checkpoint, arithmetic: str, tokens: int) -> torch.dtype:
    """float64 where it is cheap, and where the case is precise enough to tell the difference."""
    parameters = anatomy.parameter_count(checkpoint.model)
    is_cheap = 2 * parameters * tokens <= _CHEAP_FLOP and fits_in_memory(8 * parameters)
    if arithmetic == "fp32" and is_cheap and not checkpoint.is_streamed:
        return torch.float64
    return torch.float32


@contextmanager
def computing_in(model: Any, dtype: torch.dtype) -> Iterator[None]:
    model.to(dtype)
    try:
        yield
    finally:
        model.to(torch.float32)


@torch.no_grad()
def logits_at(model: Any, prompts: Array, tokens: Array, steps: Sequence[int]) -> Array:
    """The logits of these steps, of shape [rows, steps, vocabulary]."""
    kept = np.empty((len(prompts), len(steps), anatomy.vocabulary(model)), np.float32)
    for rows, chunk, logits in forward.logits(
        model, torch.tensor(prompts), torch.tensor(tokens), steps
    ):
        kept[rows, np.searchsorted(steps, chunk)] = logits.numpy()
    return kept


@torch.no_grad()
def score(
    model: Any, prompts: Array, tokens: Array, beams: int, steps: Sequence[int] = ()
) -> Tensors:
    """The SCORES of every token, each of shape [rows, new_tokens], and the `logits` of `steps`."""
    result = {name: np.empty(tokens.shape, np.float32) for name in SCORES}
    result["logits"] = np.empty((len(prompts), len(steps), anatomy.vocabulary(model)), np.float32)
    ids, places = torch.tensor(tokens), {step: place for place, step in enumerate(steps)}
    every_step = range(tokens.shape[1])
    for rows, chunk, logits in forward.logits(model, torch.tensor(prompts), ids, every_step):
        if not logits.isfinite().all():
            raise RefusalError(
                "its logits are NaN or infinite even in float32, so no engine can be checked. "
                "Check that its weights are whole"
            )
        log_probabilities = logits.double().log_softmax(-1)
        likeliest = log_probabilities.topk(beams).values
        scores = {
            "chosen": log_probabilities.gather(-1, ids[rows, chunk, None])[..., 0],
            "best": likeliest[..., 0],
            "cutoff": likeliest[..., -1],
            "spread": log_probabilities.std(-1, correction=0),
        }
        for name, values in scores.items():
            result[name][rows, chunk] = values.numpy()
        for index, step in enumerate(chunk):
            if step in places:
                result["logits"][rows, places[step]] = logits[:, index].numpy()
    return result


def error(logits: Array, reference: Array) -> float:
    """The root mean square, over rows and steps, of the relative L2 error of centred logits.

    Each step's mean is subtracted, since it has no effect on the probabilities.
    """
    squares = []
    for row, expected in zip(logits, reference, strict=True):
        difference = row.astype(np.float64) - expected
        squares.append(difference.var(-1) / np.maximum(expected.var(-1, dtype=np.float64), 1e-60))
    return float(np.sqrt(np.mean(squares)))
