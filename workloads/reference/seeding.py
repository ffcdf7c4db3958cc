"""Seeded weights and text, conditioned so that a fault stands well clear of rounding."""

from collections.abc import Iterator

import numpy as np
import torch

from workloads.harness.tensors import Array, Tensors
from workloads.models import layers
from workloads.models.blocks import MASK
from workloads.models.blueprint import Blueprint
from workloads.reference.operations import Pass

# The gains of the query, key, value and output projections. With these, each token attends to about
# a dozen others and not to all alike.
_ATTENTION_GAINS = (1.2, 1.2, 1, 1)


def _drawn(layer: layers.Layer, random: np.random.Generator) -> Iterator[tuple[str, Array]]:
    shapes = layer.shapes

    def normal(name: str, deviation: float, mean: float = 0) -> tuple[str, Array]:
        return name, random.standard_normal(shapes[name], np.float32) * deviation + mean

    def norm(name: str, gain: float, shift: float) -> Iterator[tuple[str, Array]]:
        # No gain is 1 and no shift 0, so that a contender that mislays either is caught.
        gains = gain * random.uniform(0.8, 1.2, shapes[f"{name}.weight"])
        yield f"{name}.weight", gains.astype(np.float32)
        yield normal(f"{name}.bias", 0.1 * gain, shift)

    def dense(name: str, gain: float) -> Iterator[tuple[str, Array]]:
        key, matrix = normal(f"{name}.weight", gain * shapes[f"{name}.weight"][1] ** -0.5)
        # Centred rows keep the mean of positive features out of the outputs, where it would be
        # the same for every input.
        yield key, matrix - matrix.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
        yield normal(f"{name}.bias", 0.05)

    match layer:
        case layers.Conv():
            terms = layer.channels // layer.groups * layer.kernel[0] * layer.kernel[1]
            yield normal(f"{layer.name}.weight", (2 / terms) ** 0.5)
            yield from norm(layer.norm, layer.gain, layer.shift)
        case layers.Norm():
            yield from norm(layer.name, 1, 0)
        case layers.Dense(tied=None):
            yield from dense(layer.name, layer.gain)
        case layers.Attention():
            for name, gain in zip(layer.projections, _ATTENTION_GAINS, strict=True):
                yield from dense(name, gain)
        case layers.Embed():
            for name in shapes:
                yield normal(name, layer.width**-0.5 * (1 if name == layer.table else 0.5))


def weights(blueprint: Blueprint, seed: int, given: Tensors) -> Tensors:
    """Adds seeded weights for whatever `given` lacks, except the batch norms' statistics."""
    filled, random = dict(given), np.random.default_rng([seed, 0])
    for layer in blueprint.layers:
        if layer.shapes.keys() - filled.keys():
            filled.update(_drawn(layer, random))
    return filled


def statistics(blueprint: Blueprint, drawn: Tensors, images: Array) -> Tensors:
    """The running mean and variance of each batch norm, measured on these images."""
    wide = {name: torch.from_numpy(values).double() for name, values in drawn.items()}

    def calibrate(conv: layers.Conv, x: torch.Tensor) -> None:
        # Coarse rounding hides the last bits, which depend on the processor and the number of
        # threads, so a seed gives the same file everywhere.
        wide[f"{conv.norm}.running_mean"] = x.mean(dim=(0, 2, 3)).bfloat16().double()
        wide[f"{conv.norm}.running_var"] = x.var(dim=(0, 2, 3)).bfloat16().double()

    Pass(wide, before_norm=calibrate).run(blueprint, {"images": torch.from_numpy(images).double()})
    return {name: values.float().numpy() for name, values in wide.items() if name not in drawn}


def on_two_values(blueprint: Blueprint, rows: int) -> list[layers.Conv]:
    """The convolutions whose batch norm sees only two values for each channel in training.

    Such a batch norm returns just the values' signs. If the two are nearly equal, the gradients of
    all earlier layers become unstable, in any precision.
    """
    convs = (layer for layer in blueprint.layers if isinstance(layer, layers.Conv))
    return [conv for conv in convs if rows * conv.output_side**2 == 2]


def steadied(convs: list[layers.Conv], drawn: Tensors) -> Tensors:
    """Scales these kernels up, so that no two values lie within epsilon and the loss is stable."""
    return {f"{conv.name}.weight": 4096 * drawn[f"{conv.name}.weight"] for conv in convs}


def text(blueprint: Blueprint, rows: int, random: np.random.Generator) -> Tensors:
    """Random tokens. Up to half of each row is padding; BERT's second half is of the other type."""
    embeddings = [layer for layer in blueprint.layers if isinstance(layer, layers.Embed)]
    length = embeddings[0].length
    places, lengths = np.arange(length), random.integers((length + 1) // 2, length + 1, (rows, 1))
    inputs = {MASK: (mask := (places < lengths).astype(np.int64))}
    for layer in embeddings:
        inputs[layer.reads[0]] = mask * random.integers(1, layer.tokens, mask.shape)
        if layer.types:
            inputs[layer.reads[1]] = mask * (2 * places >= lengths)
    return inputs
