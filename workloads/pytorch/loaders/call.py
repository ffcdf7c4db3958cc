"""What every loader is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any

import torch


class FactoryError(Exception):
    """The user's model cannot be used. The message says why, and what to do."""


@dataclass(frozen=True)
class Call:
    # The model's file in its folder, and the name of the function if that file is a factory's.
    file: str
    name: str
    seed: int
    batch: int
    # The sizes of the inputs, by name. `optional` names those that a factory need not accept.
    sizes: dict[str, int]
    optional: list[str]
    # The model's format, and the settings of its source.
    format: str = "torch"
    loading: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Loaded:
    module: torch.nn.Module
    examples: dict[str, torch.Tensor]
    # Whether the module takes the examples under their names, and not in their order.
    by_keyword: bool
    # Whether the examples have the call's batch size already. If not, rows are added or removed.
    sized: bool
