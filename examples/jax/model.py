"""ResNet-50 in JAX, channels last, from the layout that Fairlap's workers share."""

from typing import Any

import jax
from jax import lax

from workloads.harness.tensors import Tensors
from workloads.models import resnet50 as layout


def parameters(weights: Tensors, image_size: int) -> dict[str, Any]:
    """With the two rewrites that every contender gets: folding and trimming."""
    found = {"fc": (weights["fc.weight"].T, weights["fc.bias"])}
    for conv in layout.CONVS:
        kernel, bias = layout.folded(weights, conv)
        kernel, _ = layout.trimmed(conv, kernel, image_size)
        found[conv.name] = kernel.transpose(2, 3, 1, 0), bias
    return found


def logits(given: dict[str, Any], images: Any) -> Any:
    def unit(conv: layout.Conv, x: Any) -> Any:
        kernel, bias = given[conv.name]
        width = conv.kernel // 2 if len(kernel) == conv.kernel else 0
        strides, padding, order = [conv.stride] * 2, [(width, width)] * 2, ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, kernel, strides, padding, None, None, order) + bias

    relu, around = jax.nn.relu, [(0, 0), (1, 1), (1, 1), (0, 0)]
    x = relu(unit(layout.STEM, images))
    x = lax.reduce_window(x, -float("inf"), lax.max, (1, 3, 3, 1), (1, 2, 2, 1), around)
    for block in layout.BLOCKS:
        shortcut = unit(block.projection, x) if block.projection else x
        x = relu(unit(block.spatial, relu(unit(block.reduce, x))))
        x = relu(unit(block.expand, x) + shortcut)
    matrix, bias = given["fc"]
    return x.mean(axis=(1, 2)) @ matrix + bias
