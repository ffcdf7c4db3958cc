"""Giving a saved model's example inputs other sizes."""

from collections.abc import Mapping

import torch


def resized(example: torch.Tensor, sizes: Mapping[int, int]) -> torch.Tensor:
    """Cuts each of the axes to its size, or extends it.

    Each added value comes from the same place in a random one of the example's slices. So the new
    slices differ from each other, and a column of indices keeps its own range.
    """
    for axis, size in sizes.items():
        present, shape = example.shape[axis], list(example.shape)
        shape[axis] = max(0, size - present)
        added = example.gather(axis, torch.randint(present, shape))
        example = torch.cat([example.narrow(axis, 0, min(size, present)), added], axis)
    return example


def sizes_for(name: str, sizes: Mapping[str, int]) -> dict[int, int]:
    """The sizes that were given as NAME.AXIS, by axis."""
    by_axis = {}
    for key, size in sizes.items():
        input_name, _, axis = key.rpartition(".")
        if input_name.lower() == name.lower() and axis.isdecimal():
            by_axis[int(axis)] = size
    return by_axis
