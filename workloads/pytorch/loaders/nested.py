"""Example inputs that are nested, or that hold other values beside tensors."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree


class Nested(torch.nn.Module):
    """Takes only the tensors among a module's arguments. The others keep their example values."""

    def __init__(
        self, module: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.module = module
        leaves, self._structure = pytree.tree_flatten((tuple(args), dict(kwargs)))
        self._places = [n for n, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
        self._fixed = [None if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]

    def forward(self, *tensors: torch.Tensor) -> Any:
        leaves = list(self._fixed)
        for index, place in enumerate(self._places):
            leaves[place] = tensors[index]
        args, kwargs = pytree.tree_unflatten(leaves, self._structure)
        return self.module(*args, **kwargs)


def tensors_of(args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    """The tensors in the order in which `Nested` takes them, named as in input_0_1 or batch_ids."""
    tensors: dict[str, torch.Tensor] = {}
    named = {f"input_{number}": value for number, value in enumerate(args)}
    for name, value in (*named.items(), *kwargs.items()):
        for path, leaf in pytree.tree_flatten_with_path(value)[0]:
            if isinstance(leaf, torch.Tensor):
                place = "_".join([name, *re.findall(r"\w+", pytree.keystr(path))])
                tensors[f"{place}_{len(tensors)}" if place in tensors else place] = leaf
    return tensors
