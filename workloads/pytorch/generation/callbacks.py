"""What `generate` calls at each step: to note the time, or to record logits and force tokens."""

from time import perf_counter
from typing import Any

import torch
import transformers

from workloads.harness.generation import KeepLogits


class TokenClock(transformers.StoppingCriteria):
    """Notes when each step's tokens reach the host.

    Greedy search calls it as a streamer, which lets a GPU work on the next step meanwhile. Beam
    search takes no streamer, so there it is a stopping criterion that never stops.
    """

    def __init__(self) -> None:
        self.token_s: list[float] = []
        self._start = perf_counter()
        self._has_seen_prompt = False

    def put(self, _tokens: torch.Tensor) -> None:
        if self._has_seen_prompt:
            self.token_s.append(perf_counter() - self._start)
        self._has_seen_prompt = True

    def end(self) -> None:
        """A streamer must have this."""

    def __call__(self, input_ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        input_ids[:, -1].cpu()
        self.token_s.append(perf_counter() - self._start)
        return input_ids.new_zeros(len(input_ids), dtype=torch.bool)


class TeacherForcing(transformers.LogitsProcessor):
    """Hands each step's logits to `keep`, and makes greedy search choose the forced tokens."""

    def __init__(self, forced: torch.Tensor, keep: KeepLogits) -> None:
        self._forced, self._keep, self._step = forced, keep, 0

    def __call__(self, _input_ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        self._keep(self._step, logits.cpu().numpy())
        tokens = self._forced[:, self._step, None]
        self._step += 1
        return torch.zeros_like(logits).scatter_(1, tokens, 1.0)
