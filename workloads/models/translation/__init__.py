"""MLPerf's Transformer for translation.

For generation it is stored as a checkpoint of transformers' Pegasus. Both models normalise before
each sublayer and after each stack, and use one scaled embedding for the source, the target and the
output. This module holds what makes Pegasus compute MLPerf's function: some fixed tensors in the
checkpoint, and the epsilon of the layer norms. The folder's other modules are for training.
"""

from typing import Any

import numpy as np

from workloads.harness.tensors import Array

# Pegasus has no setting for its layer norms' epsilon, so config.json holds it under this key.
NORM_EPSILON_KEY = "mlperf_norm_epsilon"
# MLPerf's decoder starts from a vector of zeros. Here that is this token's embedding.
START_TOKEN = 0

_LONGEST_TIMESCALE = 1e4
_EMBEDDINGS = ("shared.weight", "embed_tokens.weight", "lm_head.weight")
_ABSENT_BIASES = ("_proj.bias", "final_logits_bias")
_POSITIONS = "embed_positions.weight"


def positions(length: int, width: int) -> Array:
    """All sines and then all cosines. Unlike Pegasus's, the last timescale is exactly 10,000."""
    timescales = np.geomspace(1, _LONGEST_TIMESCALE, width // 2)
    angles = np.arange(length)[:, None] / timescales
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)


def is_parameter(name: str) -> bool:
    """Whether this tensor of the checkpoint is a parameter of MLPerf's model too."""
    return not name.endswith((*_ABSENT_BIASES, _POSITIONS))


def stored(name: str, seeded: Array) -> Array:
    """The values that the checkpoint holds for a tensor, given the random ones drawn for it."""
    values = seeded.copy()
    if name.endswith(_ABSENT_BIASES):
        values[...] = 0
    elif name.endswith(_POSITIONS):
        values[...] = positions(*values.shape)
    elif name.endswith(_EMBEDDINGS):
        values[START_TOKEN] = 0
    return values


def adjust(model: Any) -> None:
    """Sets the epsilon of a loaded PyTorch model's layer norms. Other models are left alone."""
    epsilon = getattr(model.config, NORM_EPSILON_KEY, None)
    if epsilon is not None:
        for name, module in model.named_modules():
            if name.endswith("layer_norm"):
                module.eps = epsilon
