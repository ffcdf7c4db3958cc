"""Rotary position embeddings: their settings, and the order of the dimensions that they turn."""

from collections.abc import Mapping
from typing import Any

import gguf
import numpy as np

from workloads.harness.adapter import UnsupportedError
from workloads.harness.tensors import Array

# llama.cpp takes these settings of YaRN from its context and not from the model.
_YARN_DEFAULTS = {
    **{"attention_factor": None, "mscale": None, "mscale_all_dim": None},
    **{"beta_fast": 32, "beta_slow": 1, "truncate": True},
}


def interleaved(weights: Array, heads: int) -> Array:
    """Reorders the rows of a query or key projection for llama.cpp's `llama` architecture.

    transformers turns each dimension of a head's first half with the one of its second half, and
    that architecture turns neighbours.
    """
    halves = weights.reshape(heads, 2, -1, *weights.shape[1:])
    return halves.swapaxes(1, 2).reshape(weights.shape)


class Rotary:
    def __init__(self, config: Mapping[str, Any], head_size: int) -> None:
        # transformers 5 saves rope_parameters, and earlier versions saved the other keys.
        self._settings = {
            "rope_theta": config.get("rope_theta", 10_000.0),
            "partial_rotary_factor": config.get("partial_rotary_factor", 1.0),
            "original_max_position_embeddings": config["max_position_embeddings"],
            **(config.get("rope_scaling") or config.get("rope_parameters") or {}),
        }
        self._kind = self._settings.get("rope_type", self._settings.get("type", "default"))
        self._dimensions = int(head_size * self._settings["partial_rotary_factor"])
        # Dynamic scaling begins beyond the model's context, which no case reaches.
        supported = {"default", "dynamic", "linear"}
        if config["model_type"] in ("llama", "mistral"):
            supported.add("llama3")
        is_usual = (self._settings.get(key) in (None, v) for key, v in _YARN_DEFAULTS.items())
        if config["model_type"] != "phi3" and all(is_usual):
            supported.add("yarn")
        if self._kind not in supported:
            raise UnsupportedError(
                f"Fairlap cannot convert this model's rope scaling ({self._kind}) for llama.cpp; "
                "measure it in another engine"
            )

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_rope_dimension_count(self._dimensions)
        writer.add_rope_freq_base(self._settings["rope_theta"])
        if self._kind in ("linear", "yarn"):
            writer.add_rope_scaling_type(gguf.RopeScalingType(self._kind))
            writer.add_rope_scaling_factor(self._settings["factor"])
        if self._kind == "yarn":
            writer.add_rope_scaling_orig_ctx_len(self._settings["original_max_position_embeddings"])

    def divisors(self) -> Array | None:
        """For Llama 3's scaling, the number by which each frequency is divided."""
        if self._kind != "llama3":
            return None
        settings = self._settings
        exponents = np.arange(0, self._dimensions, 2) / self._dimensions
        wavelengths = 2 * np.pi * settings["rope_theta"] ** exponents
        turns = settings["original_max_position_embeddings"] / wavelengths
        # Fast dimensions stay, slow ones are slowed by `factor`, and those between are blended.
        kept = np.interp(turns, [settings["low_freq_factor"], settings["high_freq_factor"]], [0, 1])
        return np.asarray(1 / (kept + (1 - kept) / settings["factor"]), np.float32)
