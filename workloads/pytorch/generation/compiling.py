"""Has `generate` keep a static cache and compile its decoding step. The prompt runs eagerly."""

from functools import wraps
from typing import Any

import torch
import transformers

from workloads.harness.generation import Work
from workloads.pytorch.paths import Settings


def _layers_of_length(model: Any, length: int) -> Any:
    """A layer with a sliding window counts its tokens in Python, so each step would compile anew.

    A plain layer takes its place. The attention mask still applies the window.
    """
    cache = transformers.StaticCache(model.config.get_text_config(decoder=True), length)
    for index, layer in enumerate(cache.layers):
        if type(layer) is transformers.StaticSlidingWindowLayer:
            cache.layers[index] = transformers.StaticLayer(length)
    return cache


def _static_cache(model: Any, work: Work) -> Any:
    if not model.config.is_encoder_decoder:
        return _layers_of_length(model, work.prompt_tokens + work.new_tokens - 1)
    lengths = work.new_tokens, work.prompt_tokens
    return transformers.EncoderDecoderCache(*(_layers_of_length(model, n) for n in lengths))


def _reorder_in_place(cache: Any, parents: torch.Tensor) -> Any:
    """transformers would make new tensors, but a CUDA graph needs the cache to keep its address.

    The cache of an encoder's output is left alone, since all beams of a prompt have the same.
    """
    decoder_cache = getattr(cache, "self_attention_cache", cache)
    filled = int(decoder_cache.get_seq_length())
    for layer in decoder_cache.layers:
        if type(layer) is transformers.StaticLayer:
            for states in (layer.keys[:, :, :filled], layer.values[:, :, :filled]):
                states.copy_(states.index_select(0, parents))
        else:
            layer.reorder_cache(parents)
    return cache


def _compile_config(settings: Settings) -> Any:
    arguments: dict[str, Any] = {"mode": None, **(settings.compile or {})}
    if settings.skip_module_guards:
        guard_filter = {"guard_filter_fn": torch.compiler.skip_guard_on_all_nn_modules_unsafe}
        arguments["options"] = arguments.get("options", {}) | guard_filter
    config = transformers.CompileConfig(**arguments)
    # Otherwise transformers compiles only on a GPU.
    config._compile_all_devices = True
    return config


class CompiledDecoding:
    """Keeps one cache for all passes. With a new one, a CUDA graph would be recorded again."""

    def __init__(self, model: Any, settings: Settings, work: Work) -> None:
        self._cache, config = _static_cache(model, work), _compile_config(settings)
        self._has_seen_prompt = False
        if work.beams == 1:
            self._arguments = {"compile_config": config}
        else:
            self._arguments = {"disable_compile": True}
            self._compile_steps_of_beam_search(model, config)

    def _compile_steps_of_beam_search(self, model: Any, config: Any) -> None:
        """transformers compiles the steps of greedy search itself, but not those of beam search."""
        eager = model.forward
        compiled = torch.compile(eager, **config.to_dict())

        @wraps(eager)
        def forward(**inputs: Any) -> Any:
            step = compiled if self._has_seen_prompt else eager
            self._has_seen_prompt = True
            return step(**inputs)

        model.forward = forward
        if not hasattr(model, "_reorder_cache"):
            model._reorder_cache = _reorder_in_place

    def begin_pass(self) -> dict[str, Any]:
        """Empties the cache, and returns the arguments for `generate`."""
        self._cache.reset()
        self._has_seen_prompt = False
        return {"cache": self._cache, **self._arguments}
