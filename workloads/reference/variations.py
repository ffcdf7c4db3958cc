"""Makes other valid inputs from a module's example inputs, the only ones known to be valid."""

from collections.abc import Callable, Iterator

import numpy as np

from workloads.harness.tensors import Array, Tensors

Variation = Callable[[Array, np.random.Generator], Array]


def is_placeholder(name: str, example: Array) -> bool:
    """Floats that are all equal, such as torch.zeros, stand for any values unless they mask."""
    is_flat = example.dtype.kind == "f" and example.size > 1 and example.min() == example.max()
    return is_flat and "mask" not in name.lower()


def _is_ordered(example: Array) -> bool:
    """Offsets, positions and padding masks only rise or only fall along their last axis."""
    steps = np.diff(example.astype(np.float64))
    return bool((steps >= 0).all() or (steps <= 0).all())


def _shuffled(example: Array, random: np.random.Generator) -> Array:
    if example.dtype.kind == "f":
        return random.permutation(example.ravel()).reshape(example.shape)
    return example if _is_ordered(example) else random.permuted(example, axis=-1)


def _within_columns(example: Array, random: np.random.Generator) -> Array:
    """Keeps each column of integers within its own range, as it may index a table of its own."""
    if example.dtype.kind == "f":
        return _shuffled(example, random)
    if example.dtype.kind == "b" or (
        example.ndim == 1 and example.size > 1 and _is_ordered(example)
    ):
        return example
    most = example.max(axis=0) if example.ndim > 1 else example.max()
    least = np.minimum(example.min(axis=0) if example.ndim > 1 else example.min(), 1)
    return np.asarray(random.integers(least, most, example.shape, example.dtype, endpoint=True))


def _rescaled(example: Array, random: np.random.Generator) -> Array:
    """Keeps the signs, the order and the symmetry of floats, which shuffling would destroy."""
    if example.dtype.kind != "f":
        return example
    return np.asarray(example * random.uniform(0.5, 0.9), example.dtype)


def _small_integers(example: Array, random: np.random.Generator) -> Array:
    """For examples such as torch.zeros of tokens, which tell nothing of the valid range."""
    if example.dtype.kind == "f":
        return np.asarray(random.uniform(0.1, 1, example.shape), example.dtype)
    return random.integers(0, 2, example.shape).astype(example.dtype)


# In the order in which they are tried.
VARIATIONS: tuple[Variation, ...] = (_shuffled, _within_columns, _rescaled, _small_integers)


def varied(examples: Tensors, variation: Variation, random: np.random.Generator) -> Tensors:
    inputs = {}
    for name, example in examples.items():
        if not example.ndim or not example.size or "mask" in name.lower():
            inputs[name] = example
        elif is_placeholder(name, example) and variation is not _small_integers:
            inputs[name] = random.standard_normal(example.shape, np.float32)
        else:
            inputs[name] = variation(example, random)
    return inputs


def far_from(inputs: Tensors) -> Iterator[Tensors]:
    """The inputs with other signs, sizes or padding, to reach another branch of a module."""
    changes: tuple[Callable[[Array], Array], ...] = (
        np.negative,
        np.abs,
        lambda x: -np.abs(x),
        lambda x: x * 10,
        lambda x: x / 100,
    )
    names = [
        name for name, x in inputs.items() if x.dtype.kind == "f" and "mask" not in name.lower()
    ]
    for change in changes if names else ():
        yield inputs | {name: np.asarray(change(inputs[name]), np.float32) for name in names}
    for name, values in inputs.items():
        if name not in names and values.ndim > 1 and values.shape[-1] > 1:
            padded = values.copy()
            padded[..., -max(1, values.shape[-1] // 4) :] = 0
            yield inputs | {name: padded}
