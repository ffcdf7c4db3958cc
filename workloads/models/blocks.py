"""Adds a transformer's blocks to a blueprint, each with its norm after the shortcut."""

from collections.abc import Sequence
from dataclasses import dataclass

from workloads.models.blueprint import Blueprint
from workloads.models.layers import Attention, Dense, Dropout, Norm

MASK = "attention_mask"
# Scales down the last layer of a block. At full strength, a few blocks with seeded weights would
# make all tokens alike.
_LAST_GAIN = 0.4


@dataclass(frozen=True)
class Blocks:
    blueprint: Blueprint
    width: int
    heads: int
    hidden: int
    activation: str
    epsilon: float
    # The dropout rate, which is 0 for inference.
    rate: float

    def dropout(self, x: str) -> str:
        return self.blueprint.add(Dropout(f"{x}.dropout", (x,), self.rate)) if self.rate else x

    def norm(self, name: str, *reads: str) -> str:
        return self.blueprint.add(Norm(name, reads, self.width, self.epsilon))

    def attention(self, names: Sequence[str], x: str, source: str, causal: bool = False) -> str:
        """`names` are those of the query, key, value, output and norm."""
        sizes = self.width, self.heads, self.rate, causal
        return self.blueprint.add(Attention(names[3], (x, source, MASK), tuple(names[:4]), *sizes))

    def attended(self, names: Sequence[str], x: str, source: str, causal: bool = False) -> str:
        return self.norm(names[4], x, self.dropout(self.attention(names, x, source, causal)))

    def fed_forward(self, names: Sequence[str], x: str) -> str:
        """`names` are those of two dense layers and the norm."""
        y = self.blueprint.add(Dense(names[0], (x,), self.width, self.hidden, self.activation))
        y = self.blueprint.add(Dense(names[1], (y,), self.hidden, self.width, gain=_LAST_GAIN))
        return self.norm(names[2], x, self.dropout(y))
