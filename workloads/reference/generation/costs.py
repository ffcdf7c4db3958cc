"""The arithmetic and the cache that generation needs, counted from a model's shapes.

A multiplication and its addition count as two FLOPs. Only work that every engine must do counts:
causal attention reads no later position, and a prompt is projected at its last position alone.
"""

import re
from dataclasses import dataclass
from typing import Any

import torch

from workloads.reference.generation import anatomy

# The matrices that make keys and values of the encoder's result, which they do once for a prompt.
_OF_THE_ENCODED = re.compile(r"(encoder_attn|EncDecAttention|cross_attn)\.[kv](_proj)?\.")


@dataclass(frozen=True)
class Costs:
    prompt_flop: float
    # The mean of the steps after the first, for one sequence.
    step_flop: float
    cache_values_per_token: int


def _dense_flop(layers: list[torch.nn.Module], config: Any, of_encoded: bool = False) -> float:
    """The FLOPs of one token in the matrices of these layers."""
    flop = 0.0
    for layer in layers:
        tables = {part.weight for part in layer.modules() if isinstance(part, torch.nn.Embedding)}
        for name, weights in layer.named_parameters():
            is_matrix = weights.ndim >= 2 and weights not in tables
            if is_matrix and bool(_OF_THE_ENCODED.search(name)) == of_encoded:
                used = weights.numel()
                if weights.ndim == 3 and "experts" in name:
                    used *= getattr(config, "num_experts_per_tok", len(weights)) / len(weights)
                flop += 2 * used
    return flop


def count(model: Any, prompt_tokens: int, new_tokens: int) -> Costs:
    config, heads = anatomy.decoder_config(model), anatomy.heads(model)
    encoder, decoder = anatomy.encoder_layers(model), anatomy.decoder_layers(model)
    head_width = heads and (getattr(config, "head_dim", None) or config.hidden_size // heads)
    cached_heads = getattr(config, "num_key_value_heads", None) or heads
    # What one layer spends on one query and one position that it attends to.
    pair_flop = 4 * heads * head_width
    dense = _dense_flop(decoder, config)
    output = 2 * model.get_output_embeddings().weight.numel()

    def step(positions: float) -> float:
        return float(dense + len(decoder) * pair_flop * positions + output)

    if model.config.is_encoder_decoder:
        per_token = _dense_flop(encoder, config) + _dense_flop(decoder, config, of_encoded=True)
        per_token += len(encoder) * pair_flop * prompt_tokens
        first = prompt_tokens * per_token + step(prompt_tokens + 1)
        later = step(prompt_tokens + 1 + new_tokens / 2)
    else:
        first = prompt_tokens * (step((prompt_tokens + 1) / 2) - output) + output
        later = step(prompt_tokens + new_tokens / 2)
    return Costs(first, later, 2 * len(decoder) * cached_heads * head_width)
