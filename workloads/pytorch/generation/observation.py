"""Watches a short generation, to tell which weights a step reads and what the cache holds."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from workloads.harness.adapter import GenerationReadBack
from workloads.pytorch import precision


def _bytes(tensor: Any) -> int:
    """A quantised tensor is made of plain ones, such as its integers and its scales."""
    if hasattr(tensor, "__tensor_flatten__"):
        return sum(_bytes(getattr(tensor, name)) for name in tensor.__tensor_flatten__()[0])
    return int(tensor.nbytes)


def _format(weights: Any) -> tuple[str, str]:
    """The precision of a tensor of weights, and the name of its format."""
    name = precision.name(weights.dtype, weights.is_cuda)
    if not hasattr(weights, "qdata"):
        return name, name
    kind = type(weights).__name__
    if kind.startswith("Int4"):
        return "int4", f"torchao {kind}, groups of {weights.block_size[-1]}, {name} activations"
    activations = "int8" if weights.act_quant_kwargs else name
    return "int8", f"torchao {kind}, a scale for each row, {activations} activations"


def _step_bytes(modules: Iterable[torch.nn.Module], config: Any) -> int:
    read = {}
    for module in modules:
        if isinstance(module, torch.nn.Embedding):
            continue
        for weights in module.parameters(recurse=False):
            share = 1.0
            if weights.ndim == 3 and len(weights) == getattr(module, "num_experts", None):
                # A mixture of experts reads at least those that one token is routed to.
                share = getattr(config, "num_experts_per_tok", len(weights)) / len(weights)
            read[id(weights)] = share * _bytes(weights)
    return round(sum(read.values()))


def _cached_keys(cache: Any) -> Iterator[torch.Tensor]:
    for layer in getattr(getattr(cache, "self_attention_cache", cache), "layers", ()):
        if isinstance(keys := getattr(layer, "keys", None), torch.Tensor):
            yield keys


def observe(model: Any, parameters: int) -> tuple[str, GenerationReadBack]:
    """Returns the precision of most of the weights that a step reads, and how they are held."""
    called: set[torch.nn.Module] = set()
    hooks = [
        # Each step starts with a call of the whole model, so only the last step's modules remain.
        model.register_forward_pre_hook(lambda *_: called.clear()),
        torch.nn.modules.module.register_module_forward_hook(lambda module, *_: called.add(module)),
    ]
    prompt = torch.zeros((1, 1), dtype=torch.long, device=model.device)
    result = model.generate(prompt, max_new_tokens=2, return_dict_in_generate=True)
    for hook in hooks:
        hook.remove()

    formats: Counter[tuple[str, str]] = Counter()
    for module in called:
        if not isinstance(module, torch.nn.Embedding):
            for weights in module.parameters(recurse=False):
                formats[_format(weights)] += weights.numel()
    ran_in, weight_format = formats.most_common(1)[0][0]
    # A recurrent model caches no keys, and keeps its state in the type that it computes in.
    cache_dtype = next((keys.dtype for keys in _cached_keys(result.get("cache"))), model.dtype)
    return ran_in, GenerationReadBack(
        weight_format=weight_format,
        bits_per_weight=8 * sum(map(_bytes, model.parameters())) / parameters,
        step_weight_bytes=_step_bytes(called, model.config),
        cache_precision=precision.name(cache_dtype, model.device.type == "cuda"),
    )
