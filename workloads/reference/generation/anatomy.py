"""Finds the parts of a model of transformers, whatever its architecture calls them."""

from typing import Any

import torch
import transformers


def auto_class(config: Any) -> Any:
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


def skeleton(config: Any, trust_remote_code: bool = False) -> Any:
    """The model with the shapes of its weights, but without memory for their values."""
    with torch.device("meta"):
        return auto_class(config).from_config(config, trust_remote_code=trust_remote_code)


def parameter_count(module: torch.nn.Module) -> int:
    return sum(weights.numel() for weights in module.parameters())


def layers(stack: torch.nn.Module) -> list[torch.nn.Module]:
    """The repeated blocks of an encoder or a decoder."""
    lists = [module for module in stack.modules() if isinstance(module, torch.nn.ModuleList)]
    return list(max(lists, key=parameter_count, default=[]))


def decoder_layers(model: Any) -> list[torch.nn.Module]:
    return layers(model.get_decoder())


def encoder_layers(model: Any) -> list[torch.nn.Module]:
    return layers(model.get_encoder()) if model.config.is_encoder_decoder else []


def self_attention(layer: torch.nn.Module) -> torch.nn.Module | None:
    """A layer's first attention, without any wrapper that adds the residual to it."""

    def attentions(module: torch.nn.Module) -> list[torch.nn.Module]:
        return [part for part in module.modules() if type(part).__name__.endswith("Attention")]

    return next((part for part in attentions(layer) if len(attentions(part)) == 1), None)


def decoder_config(model: Any) -> Any:
    return model.config.get_text_config(decoder=True)


def heads(model: Any) -> int:
    """The decoder's attention heads in one layer, or 0 if it has no attention."""
    return int(getattr(decoder_config(model), "num_attention_heads", None) or 0)


def vocabulary(model: Any) -> int:
    """The number of logits of one step."""
    return int(model.get_output_embeddings().weight.shape[0])
