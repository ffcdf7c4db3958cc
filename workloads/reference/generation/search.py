"""The reference's own continuation: a beam search of fixed length, which is greedy at width 1.

No token ends a sequence, and there is no penalty. The cache is used only to choose tokens. Their
scores come from a pass without it.
"""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from workloads.harness.tensors import Array
from workloads.reference.generation import forward


@dataclass(frozen=True)
class Continuation:
    # The best sequence of each prompt, of shape [rows, new_tokens].
    tokens: Array
    # For each prompt, the least change in a sum of log-probabilities that could alter the result.
    margin: Array


class _Sequences:
    """Sequences that grow by a token at a time."""

    def __init__(self, model: Any, prompts: torch.Tensor) -> None:
        self._model = model
        accepted = inspect.signature(model.forward).parameters
        # transformers has renamed this argument. A model that has neither reads all its ids again.
        self._cache_name = "cache" if "cache" in accepted else "past_key_values"
        self._settings = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        self._cache: Any = None
        self._ids, self._encoded = prompts, None
        if model.config.is_encoder_decoder:
            self._encoded = model.get_encoder()(input_ids=prompts)
            self._ids = forward.decoder_start(model, len(prompts))

    def next_logits(self) -> torch.Tensor:
        inputs: dict[str, Any] = {"use_cache": True, **self._settings}
        unread = self._ids
        if self._cache is not None:
            inputs[self._cache_name], unread = self._cache, self._ids[:, -1:]
        if self._encoded is None:
            inputs["input_ids"] = unread
        else:
            inputs |= {"decoder_input_ids": unread, "encoder_outputs": self._encoded}
        output = self._model(**inputs)
        self._cache = output.get(self._cache_name)
        return output.logits[:, -1]

    def extend(self, parents: torch.Tensor, tokens: torch.Tensor) -> None:
        """Replaces the sequences by these of them, each with one more token."""
        if not torch.equal(parents, torch.arange(len(self._ids))):
            if self._cache is not None:
                self._cache.reorder_cache(parents)
            if self._encoded is not None:
                states = self._encoded.last_hidden_state[parents]
                self._encoded = type(self._encoded)(last_hidden_state=states)
        self._ids = torch.cat([self._ids[parents], tokens[:, None]], dim=1)

    def last(self, count: int) -> torch.Tensor:
        return self._ids[:, -count:]


def _search(model: Any, prompts: torch.Tensor, new_tokens: int, beams: int) -> Continuation:
    rows, sequences = len(prompts), _Sequences(model, prompts)
    # Each prompt starts as one sequence, and has `beams` of them after the first step.
    sums = torch.zeros((rows, 1), dtype=torch.float64)
    margin = torch.full((rows,), torch.inf, dtype=torch.float64)
    for _ in range(new_tokens):
        log_probabilities = sequences.next_logits().double().log_softmax(-1)
        width, vocabulary = sums.shape[1], log_probabilities.shape[-1]
        candidates = sums[..., None] + log_probabilities.view(rows, width, vocabulary)
        ranked, places = candidates.flatten(1).topk(beams + 1)
        margin = torch.minimum(margin, ranked[:, -2] - ranked[:, -1])
        sums, places = ranked[:, :beams], places[:, :beams]
        parents = torch.arange(rows)[:, None] * width + places // vocabulary
        sequences.extend(parents.flatten(), (places % vocabulary).flatten())
    if beams > 1:
        margin = torch.minimum(margin, sums[:, 0] - sums[:, 1])
    return Continuation(sequences.last(new_tokens)[::beams].numpy(), margin.float().numpy())


@torch.no_grad()
def continuation(model: Any, prompts: Array, new_tokens: int, beams: int) -> Continuation:
    group = max(1, forward.rows_at_once(model, prompts.shape[1] + new_tokens) // beams)
    parts = [_search(model, part, new_tokens, beams) for part in torch.tensor(prompts).split(group)]
    return Continuation(
        np.concatenate([part.tokens for part in parts]),
        np.concatenate([part.margin for part in parts]),
    )
