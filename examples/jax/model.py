"""ResNets in JAX, channels last, from the fixture's list of layers."""

from functools import partial
from typing import Any

import jax
from jax import lax

from workloads.harness.tensors import Tensors
from workloads.models import layers, rewrites
from workloads.models.blueprint import Blueprint


def parameters(weights: Tensors) -> dict[str, Any]:
    """With the rewrites that every contender gets."""
    found = {"fc": (weights["fc.weight"].T, weights["fc.bias"])}
    for conv in Blueprint.read().layers:
        if isinstance(conv, layers.Conv):
            kernel, bias, _ = rewrites.folded(weights, conv)
            found[conv.name] = kernel.transpose(2, 3, 1, 0), bias
    return found


def _apply(given: dict[str, Any], layer: layers.Layer, x: Any, shortcut: Any = 0) -> Any:
    match layer:
        case layers.Conv():
            kernel, bias = given[layer.name]
            trimmed = kernel.shape[:2] != layer.kernel
            around = [(0, 0) if trimmed else (width, width) for width in layer.padding]
            strides, order = [layer.stride] * 2, ("NHWC", "HWIO", "NHWC")
            x = lax.conv_general_dilated(
                x, kernel, strides, around, None, None, order, layer.groups
            )
            return jax.nn.relu(x + bias + shortcut) if layer.relu else x + bias
        case layers.Pool(average=False):
            around = [(0, 0), *[(layer.padding, layer.padding)] * 2, (0, 0)]
            window, steps = ((1, n, n, 1) for n in (layer.kernel, layer.stride))
            return lax.reduce_window(x, -float("inf"), lax.max, window, steps, around)
        case layers.Mean():
            return x.mean(axis=(1, 2))
    matrix, bias = given[layer.name]
    return x @ matrix + bias


def logits(given: dict[str, Any], images: Any) -> Any:
    blueprint = Blueprint.read()
    steps = (partial(_apply, given, layer) for layer in blueprint.layers)
    return blueprint.run(steps, {"images": images})["logits"]
