"""MLPerf's Transformer against torch.nn.Transformer, with the loss written out as a divergence."""

import json
import math
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from checks.independent import text_networks
from workloads.models.spec import Spec

_NAME = "mlperf-transformer"
_ATTENTION_BIASES = ("in_proj_bias", "out_proj.bias")


def _library(config: dict[str, Any]) -> nn.Transformer:
    sizes = "d_model", "encoder_attention_heads", "encoder_layers", "decoder_layers"
    # It warns that norm_first rules out a fast path for inference.
    with warnings.catch_warnings(action="ignore"):
        return nn.Transformer(
            *(config[size] for size in (*sizes, "encoder_ffn_dim")),
            dropout=0,
            layer_norm_eps=1e-6,
            batch_first=True,
            norm_first=True,
            device="meta",
        )


def _renamed(network: Any) -> dict[str, Tensor]:
    """The network's own parameters under the library's names, so that gradients reach them."""
    weights, modules = {}, {}
    for stack in ("encoder", "decoder"):
        modules[f"{stack}.norm"] = getattr(network, stack).norm
        for index, layer in enumerate(getattr(network, stack).layers):
            prefix, attentions = f"{stack}.layers.{index}", {"self_attn": layer.attention}
            if stack == "decoder":
                attentions["multihead_attn"] = layer.cross_attention
            for name, attention in attentions.items():
                projections = attention.query, attention.key, attention.value
                merged = torch.cat([projection.weight for projection in projections])
                weights[f"{prefix}.{name}.in_proj_weight"] = merged
                weights[f"{prefix}.{name}.in_proj_bias"] = merged.new_zeros(len(merged))
                weights[f"{prefix}.{name}.out_proj.bias"] = merged.new_zeros(merged.shape[1])
                modules[f"{prefix}.{name}.out_proj"] = attention.output
            for number, sublayer in enumerate([*attentions.values(), layer.feed_forward], 1):
                modules[f"{prefix}.norm{number}"] = sublayer.norm
            modules[f"{prefix}.linear1"] = layer.feed_forward.hidden
            modules[f"{prefix}.linear2"] = layer.feed_forward.output
    for name, module in modules.items():
        weights |= dict(module.named_parameters(name))
    return weights


def _with_positions(vectors: Tensor) -> Tensor:
    _, length, width = vectors.shape
    steps = torch.arange(width // 2, dtype=vectors.dtype)
    angles = torch.arange(length)[:, None] * torch.exp(steps * -math.log(1e4) / steps[-1])
    return vectors * width**0.5 + torch.cat([angles.sin(), angles.cos()], 1)


def _loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean Kullback-Leibler divergence from targets that give the true token 0.9."""
    targets = torch.full_like(logits, 0.1 / (logits.shape[1] - 1)).scatter(1, labels[:, None], 0.9)
    return functional.kl_div(logits.log_softmax(1), targets, reduction="batchmean")


def compare(spec: Spec) -> list[dict[str, Any]]:
    # In fp32, one ReLU whose input rounds to the other side of zero would part the gradients.
    dtype = torch.float64
    network, batch = text_networks.seeded(spec)
    library, table = _library(spec.config), network.to(dtype).embedding.weight
    source, target = batch["source_ids"], batch["target_ids"]
    shifted = functional.pad(table[target], (0, 0, 1, -1))
    masks = {
        "tgt_mask": nn.Transformer.generate_square_subsequent_mask(target.shape[1], dtype=dtype),
        "src_key_padding_mask": source == 0,
        "memory_key_padding_mask": source == 0,
    }
    embedded = _with_positions(table[source]), _with_positions(shifted)
    states = torch.func.functional_call(library, _renamed(network), embedded, masks, strict=True)
    logits = states[target != 0] @ table.T
    expected = text_networks.Pass([logits], _loss(logits, target[target != 0]))
    (own_logits, _), own_loss = text_networks.forward(network, batch)
    passes = text_networks.Pass([own_logits[target != 0]], own_loss), expected
    layers = (w for name, w in library.named_parameters() if not name.endswith(_ATTENTION_BIASES))
    their_parameters = table.numel() + sum(weight.numel() for weight in layers)
    return text_networks.report(_NAME, "torch.nn.Transformer", network, passes, their_parameters)


if __name__ == "__main__":
    print(json.dumps(compare(text_networks.full_spec(Path(__file__).stem, _NAME, length=12))))
