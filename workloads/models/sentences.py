"""Seeded text for the networks: rows of unequal lengths, and tokens of unequal frequencies."""

import numpy as np

from workloads.harness.tensors import Array


def lengths(count: int, shortest: int, longest: int, random: np.random.Generator) -> Array:
    """A column of lengths whose mean is halfway between the limits, whatever the seed.

    A training batch repeats only a few rows. If their lengths were independent, the speed of a path
    that skips padding would depend on the seed. So each row is paired with its mirror image.
    """
    drawn = random.integers(shortest, longest + 1, count // 2)
    pairs = np.stack([drawn, shortest + longest - drawn], axis=1).ravel()
    unpaired = np.full(count % 2, (shortest + longest) // 2)
    return np.concatenate([pairs, unpaired])[:, None]


def tokens(
    shape: tuple[int, ...], first: int, vocabulary: int, random: np.random.Generator
) -> Array:
    """Tokens from `first` upwards, by Zipf's law: the nth is about n times as rare as the first."""
    ranks = np.power(vocabulary - first + 1, random.random(shape)).astype(np.int64)
    return np.asarray(first - 1 + ranks)
