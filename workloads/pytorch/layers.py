"""The layers of a blueprint that PyTorch has no single module for."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from workloads.models import layers


class Unit(nn.Module):
    """A convolution, then its batch norm unless that is folded, an optional shortcut and a ReLU."""

    def __init__(self, convolution: nn.Module, relu: bool) -> None:
        super().__init__()
        self.convolution, self.relu = convolution, relu

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        x = self.convolution(x)
        if shortcut is not None:
            x += shortcut
        return x.relu_() if self.relu else x


class Pointwise(nn.Module):
    """A dense layer as a 1x1 convolution.

    On a CPU, a convolution goes to oneDNN, which packs its weights once. A matrix multiplication
    would go to MKL.
    """

    def __init__(self, convolution: nn.Module, activation: nn.Module) -> None:
        super().__init__()
        self.convolution, self.activation = convolution, activation

    def forward(self, x: Tensor) -> Tensor:
        image = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
        y = self.activation(self.convolution(image))
        return y.permute(0, 2, 3, 1).reshape(x.shape[:-1] + (-1,))  # noqa: RUF005


class Concat(nn.Module):
    def forward(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts, 1)


class First(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x[:, 0]


class Norm(nn.Module):
    def __init__(self, norm: nn.LayerNorm) -> None:
        super().__init__()
        self.norm = norm

    def forward(self, x: Tensor, other: Tensor | None = None) -> Tensor:
        return self.norm(x if other is None else x + other)


class Embed(nn.Module):
    def __init__(self, layer: layers.Embed, tables: dict[str, nn.Parameter]) -> None:
        super().__init__()
        self.length, self.scale = layer.length, 1 if layer.positions else layer.width**0.5
        self.table = tables[layer.table]
        self.types = tables[layer.types] if layer.types else None
        if layer.positions:
            self.positions = tables[layer.positions]
        else:
            self.register_buffer("positions", torch.from_numpy(layer.sinusoids()))

    def forward(self, ids: Tensor, types: Tensor | None = None) -> Tensor:
        x = functional.embedding(ids, self.table)
        x = (x if self.scale == 1 else x * self.scale) + self.positions[: self.length]
        return x if types is None else x + functional.embedding(types, self.types)


class Attention(nn.Module):
    def __init__(self, layer: layers.Attention, projections: list[nn.Module]) -> None:
        """The first projection reads the queries' sequence, and the last is the output's."""
        super().__init__()
        self.width, self.heads, self.causal = layer.width, layer.heads, layer.causal
        # The dropout rate, under the same name as in nn.Dropout.
        self.p = layer.dropout
        self.first, *others, self.output = projections
        self.others = nn.ModuleList(others)

    def forward(self, x: Tensor, source: Tensor, mask: Tensor) -> Tensor:
        projected = [self.first(x), *[projection(source) for projection in self.others]]
        query, key, value = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for tensor in projected
            for part in tensor.split(self.width, -1)
        )
        x = functional.scaled_dot_product_attention(
            query,
            key,
            value,
            None if self.causal else mask[:, None, None] != 0,
            self.p if self.training else 0.0,
            self.causal,
        )
        return self.output(x.transpose(1, 2).flatten(2))
