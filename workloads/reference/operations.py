"""The reference's layers: plain eager operations, in float64 or in an emulated precision."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from workloads.models import layers
from workloads.models.blueprint import Blueprint
from workloads.reference import torch_arithmetic
from workloads.reference.arithmetic import EXACT, Arithmetic

Values = dict[str, Tensor]
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "gelu": lambda x: x * (1 + torch.erf(x / 2**0.5)) / 2,
}


@dataclass(frozen=True)
class Pass:
    weights: Values
    arithmetic: Arithmetic = EXACT
    # The name of a layer whose output is replaced by zeros, to simulate a structural fault.
    dropped: str | None = None
    # For training: the share of the batch that each row stands for.
    shares: Tensor | None = None
    before_norm: Callable[[layers.Conv, Tensor], None] | None = None

    def run(self, blueprint: Blueprint, inputs: Values) -> Values:
        steps = (partial(getattr(self, type(n).__name__.lower()), n) for n in blueprint.layers)
        return blueprint.run(steps, inputs)

    def _stored(self, x: Tensor) -> Tensor:
        return torch_arithmetic.stored(self.arithmetic, x)

    def _operands(self, site: str, x: Tensor, y: Tensor, axis: int | None) -> tuple[Tensor, Tensor]:
        return torch_arithmetic.operands(self.arithmetic, site, x, y, axis)

    def _linear(self, name: str, x: Tensor, tied: str | None = None) -> Tensor:
        x, matrix = self._operands(name, x, self.weights[tied or f"{name}.weight"], 0)
        return self._stored(x @ matrix.T + (0 if tied else self.weights[f"{name}.bias"]))

    def conv(self, layer: layers.Conv, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        x, kernel = self._operands(layer.name, x, self.weights[f"{layer.name}.weight"], 0)
        x = functional.conv2d(x, kernel, None, layer.stride, layer.padding, 1, layer.groups)
        x = self._stored(x)
        if self.before_norm:
            self.before_norm(layer, x)
        gain, shift, mean, variance = (
            self._stored(self.weights[f"{layer.norm}.{part}"])[:, None, None]
            for part in layers.NORM_PARTS
        )
        if self.shares is not None:
            mean = (self.shares @ x.mean(dim=(2, 3)))[:, None, None]
            variance = (self.shares @ (x - mean).square().mean(dim=(2, 3)))[:, None, None]
        x = self._stored((x - mean) * (gain / torch.sqrt(variance + layer.epsilon)) + shift)
        x = 0 * x if layer.name == self.dropped else x
        x = x if shortcut is None else self._stored(x + shortcut)
        return x.relu() if layer.relu else x

    def pool(self, layer: layers.Pool, x: Tensor) -> Tensor:
        pool = functional.avg_pool2d if layer.average else functional.max_pool2d
        return self._stored(pool(x, layer.kernel, layer.stride, layer.padding))

    def concat(self, _: layers.Concat, *parts: Tensor) -> Tensor:
        return torch.cat(parts, 1)

    def mean(self, _: layers.Mean, x: Tensor) -> Tensor:
        return x.mean(dim=(2, 3))

    def first(self, _: layers.First, x: Tensor) -> Tensor:
        return x[:, 0]

    def dropout(self, _: layers.Dropout, x: Tensor) -> Tensor:
        return x

    def dense(self, layer: layers.Dense, x: Tensor) -> Tensor:
        x = self._linear(layer.name, x, layer.tied)
        return self._stored(_ACTIVATIONS[layer.activation](x)) if layer.activation else x

    def embed(self, layer: layers.Embed, ids: Tensor, types: Tensor | None = None) -> Tensor:
        x = self.weights[layer.table][ids]
        if layer.positions:
            x = x + self.weights[layer.positions][: layer.length]
        else:
            x = x * layer.width**0.5 + torch.tensor(layer.sinusoids())
        return self._stored(x + self.weights[layer.types][types] if layer.types else x)

    def attention(self, layer: layers.Attention, x: Tensor, source: Tensor, mask: Tensor) -> Tensor:
        query, key, value = (
            self._linear(name, sequence).unflatten(2, (layer.heads, -1)).transpose(1, 2)
            for name, sequence in zip(layer.projections, (x, source, source), strict=False)
        )
        query, key = self._operands(f"{layer.name} scores", query, key, None)
        scores = self._stored(query @ key.mT / query.shape[-1] ** 0.5)
        visible = torch.ones(scores.shape[-2:]).tril() if layer.causal else mask[:, None, None]
        shares = self._stored(scores.masked_fill(visible == 0, -torch.inf).softmax(-1))
        shares, value = self._operands(f"{layer.name} values", shares, value, None)
        x = self._linear(layer.projections[3], (shares @ value).transpose(1, 2).flatten(2))
        return 0 * x if layer.name == self.dropped else x

    def norm(self, layer: layers.Norm, x: Tensor, other: Tensor | None = None) -> Tensor:
        x = x if other is None else self._stored(x + other)
        x = x - x.mean(-1, keepdim=True)
        x = x / torch.sqrt(x.square().mean(-1, keepdim=True) + layer.epsilon)
        gain, shift = (self.weights[f"{layer.name}.{part}"] for part in ("weight", "bias"))
        return self._stored(x * self._stored(gain) + self._stored(shift))
