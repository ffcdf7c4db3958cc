"""The real PyTorch worker, with the fault that its path names planted in transformers."""

import runpy

import torch
from transformers import Cache, GenerationMixin
from transformers.models.llama import modeling_llama as llama

from workloads.harness import program


def cache_off_by_one():
    """Each token after the prompt takes the position after its own."""
    forward = llama.LlamaRotaryEmbedding.forward

    def shifted(self, x, position_ids):
        return forward(self, x, position_ids + (position_ids.shape[-1] == 1))

    llama.LlamaRotaryEmbedding.forward = shifted


def rotary_neighbours():
    """Neighbours rotate together, as in GPT-J, where Llama pairs the halves of a head."""

    def rotated(values, cos, sin):
        half = cos.shape[-1] // 2
        cos, sin = (angle[:, None, :, :half].repeat_interleave(2, -1) for angle in (cos, sin))
        turned = torch.stack([-values[..., 1::2], values[..., ::2]], -1).flatten(-2)
        return values * cos + turned * sin

    llama.apply_rotary_pos_emb = lambda q, k, *angles: (rotated(q, *angles), rotated(k, *angles))


def beams_not_reordered():
    Cache.reorder_cache = lambda self, beams: None


def stops_early():
    generate = GenerationMixin.generate

    def shortened(self, *arguments, **settings):
        criteria = self._get_stopping_criteria
        limit = sum(program.job().parameters[name] for name in ("prompt_tokens", "new_tokens")) - 1

        def with_early_stop(*given, **named):
            stops = criteria(*given, **named)
            stops.append(lambda ids, *_, **__: torch.full((len(ids),), ids.shape[1] >= limit))
            return stops

        self._get_stopping_criteria = with_early_stop
        try:
            return generate(self, *arguments, **settings)
        finally:
            del self._get_stopping_criteria

    GenerationMixin.generate = shortened


FAULTS = (cache_off_by_one, rotary_neighbours, beams_not_reordered, stops_early)

if __name__ == "__main__":
    for fault in FAULTS:
        if fault.__name__.replace("_", "-") == program.job().path:
            fault()
    runpy.run_module("workloads.pytorch", run_name="__main__")
