"""Finds a model's dense layers."""

import torch
from transformers.pytorch_utils import Conv1D


def _as_linear(layer: Conv1D) -> torch.nn.Linear:
    linear = torch.nn.Linear(*layer.weight.shape, device="meta")
    linear.weight, linear.bias = torch.nn.Parameter(layer.weight.T, False), layer.bias
    return linear


def linear_layers(model: torch.nn.Module) -> dict[str, torch.nn.Linear]:
    """The dense layers by name. GPT-2's, whose weights are transposed, first become `Linear`."""
    for name, layer in list(model.named_modules()):
        if type(layer) is Conv1D:
            model.set_submodule(name, _as_linear(layer))
    # A subclass may do anything with its weights, so it is left alone.
    return {name: layer for name, layer in model.named_modules() if type(layer) is torch.nn.Linear}
