"""Gives any module the form that tracers and exporters need: tensors in, a flat tuple out."""

import dataclasses
import enum
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

# These hold no result that could be computed wrongly.
_WITHOUT_NUMBERS = (str, bytes, type, enum.Enum, torch.dtype, torch.device, type(None))
_NUMBERS = (bool, int, float, np.ndarray, np.generic, torch.SymInt, torch.SymFloat, torch.SymBool)
_DEEPEST = 32


class OutputError(Exception):
    """What the module returns cannot be compared. The message says why, and what to do."""


def _attributes(value: Any, place: str) -> list[tuple[str, Any]]:
    """A subclass of a list or a dict may hold results as attributes, beside its items."""
    if type(value) in (dict, list, tuple):
        return []
    return [(f"{place}.{name}", member) for name, member in getattr(value, "__dict__", {}).items()]


def _members(value: Any, place: str) -> list[tuple[str, Any]]:
    """What a container holds, each with its place as Python would spell it."""
    if isinstance(value, Mapping):
        items = [(f"{place}.{key}", member) for key, member in value.items()]
        # A model library's output object is a dataclass whose fields are its items.
        if dataclasses.is_dataclass(value):
            return items
        if isinstance(value, dict):
            return [*(dict(_attributes(value, place)) | dict(items)).items()]
        return items
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return [(f"{place}.{name}", getattr(value, name)) for name in value._fields]
    if isinstance(value, tuple | list):
        items = [(f"{place}[{index}]", member) for index, member in enumerate(value)]
        return items + _attributes(value, place)
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        # __post_init__ may have added attributes that are no fields.
        names += [name for name in getattr(value, "__dict__", ()) if name not in names]
        return [(f"{place}.{name}", getattr(value, name, None)) for name in names]
    if getattr(value, "__dict__", None) and not callable(value):
        return _attributes(value, place)
    raise OutputError(
        f"its {place} is a {type(value).__name__}, whose contents Fairlap cannot read and so "
        "cannot check. Return tensors, in tuples, lists, dicts or dataclasses"
    )


def _leaves(value: Any, place: str, depth: int = 0) -> list[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        dense = value if value.layout == torch.strided else value.to_dense()
        return [(place, torch.view_as_real(dense.resolve_conj()) if dense.is_complex() else dense)]
    if isinstance(value, _WITHOUT_NUMBERS):
        return []
    if isinstance(value, _NUMBERS):
        return [(place, torch.tensor(value))]
    if depth > _DEEPEST:
        raise OutputError(
            f"its {place[:40]}... contains itself, so it cannot be checked. Return tensors, in "
            "tuples, lists, dicts or dataclasses"
        )
    return [
        leaf
        for inner_place, member in _members(value, place)
        for leaf in _leaves(member, inner_place, depth + 1)
    ]


class Flat(torch.nn.Module):
    """Wraps the user's module. With `keywords`, its inputs are passed under those names."""

    def __init__(self, module: torch.nn.Module, keywords: list[str] | None) -> None:
        super().__init__()
        self.module = module
        self._keywords = keywords

    def _returned(self, inputs: tuple[torch.Tensor, ...]) -> Any:
        if self._keywords is None:
            return self.module(*inputs)
        return self.module(**{name: inputs[index] for index, name in enumerate(self._keywords)})

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(tensor for _, tensor in _leaves(self._returned(inputs), "output"))

    def taking(self, names: list[str]) -> "Flat":
        """The same module for these inputs. One that takes keywords may get more than before."""
        return self if self._keywords in (None, names) else Flat(self.module, names)

    def placed_outputs(self, *inputs: torch.Tensor) -> list[tuple[str, torch.Tensor]]:
        return _leaves(self._returned(inputs), "output")

    def output_places(self, *inputs: torch.Tensor) -> list[str]:
        """Where each output is in what the module returns, such as `output[1].depth`."""
        places = [place for place, _ in self.placed_outputs(*inputs)]
        if not places:
            raise OutputError(
                "the module returns no tensor. Return one, or a tuple or dict of them"
            )
        return places
