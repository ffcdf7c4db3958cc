"""Has `generate` keep a static cache and compile its decoding step. The prompt runs eagerly."""

from functools import wraps
from typing import Any

import torch
import transformers

from workloads.pytorch.paths import Settings


def _decoder_cache(cache: Any) -> Any:
    return getattr(cache, "self_attention_cache", cache)


def _reorder_in_place(cache: Any, parents: torch.Tensor) -> Any:
    """transformers would make new tensors, but a CUDA graph needs the cache to keep its address.

    The cache of an encoder's output is left alone, since all beams of a prompt have the same.
    """
    decoder_cache = _decoder_cache(cache)
    filled = int(decoder_cache.get_seq_length())
    for layer in decoder_cache.layers:
        if type(layer) is transformers.StaticLayer:
            for states in (layer.keys[:, :, :filled], layer.values[:, :, :filled]):
                states.copy_(states.index_select(0, parents))
        else:
            layer.reorder_cache(parents)
    return cache


def _compile_steps_of_beam_search(model: Any, config: Any) -> None:
    """transformers compiles the steps of greedy search itself, but not those of beam search."""
    eager = model.forward
    compiled = torch.compile(eager, **config.to_dict())

    @wraps(eager)
    def forward(**inputs: Any) -> Any:
        has_seen_prompt = _decoder_cache(inputs["cache"]).is_initialized
        return (compiled if has_seen_prompt else eager)(**inputs)

    model.forward = forward
    if not hasattr(model, "_reorder_cache"):
        model._reorder_cache = _reorder_in_place


def set_up(model: Any, settings: Settings, beams: int) -> dict[str, Any]:
    """Prepares the model for a path that compiles, and returns the arguments for `generate`."""
    arguments: dict[str, Any] = {"mode": None, **(settings.compile or {})}
    if settings.skip_module_guards:
        guard_filter = {"guard_filter_fn": torch.compiler.skip_guard_on_all_nn_modules_unsafe}
        arguments["options"] = arguments.get("options", {}) | guard_filter
    config = transformers.CompileConfig(**arguments)
    # Otherwise transformers compiles only on a GPU.
    config._compile_all_devices = True
    if beams == 1:
        return {"cache_implementation": "static", "compile_config": config}
    _compile_steps_of_beam_search(model, config)
    return {"cache_implementation": "static", "disable_compile": True}
