"""Builds any model that is written as a blueprint from PyTorch's ordinary layers."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from workloads.harness.adapter import Job
from workloads.harness.tensors import Array
from workloads.models import layers, rewrites
from workloads.models.blocks import MASK
from workloads.models.blueprint import Blueprint
from workloads.pytorch import layers as ours

_ACTIVATIONS = {None: nn.Identity, "relu": nn.ReLU, "gelu": nn.GELU, "tanh": nn.Tanh}


def _parameter(values: Array) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(values))


class _Builder:
    """Makes a module for each layer, on the meta device, which skips initialising the weights."""

    def __init__(self, job: Job, fold: bool) -> None:
        self._weights, self._fold = job.weights(), fold
        self._pointwise = fold and job.settings.get("pointwise")
        self._names = {id(values): name for name, values in self._weights.items()}
        self.trained: dict[str, nn.Parameter] = {}

    def _held(self, values: Array) -> nn.Parameter:
        """One parameter for each of the fixture's tensors, however many layers use it."""
        name = self._names.get(id(values))
        return self.trained.setdefault(name, _parameter(values)) if name else _parameter(values)

    def _filled(self, module: nn.Module, weight: Array, bias: Array | None) -> nn.Module:
        module.weight, module.bias = self._held(weight), None if bias is None else self._held(bias)
        return module

    def _pair(self, name: str) -> tuple[Array, Array]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _linear(
        self, weight: Array, bias: Array | None, activation: str | None = None
    ) -> nn.Module:
        outputs, width = weight.shape
        if self._pointwise:
            convolution = nn.Conv2d(width, outputs, 1, device="meta")
            self._filled(convolution, weight[..., None, None], bias)
            return ours.Pointwise(convolution, _ACTIVATIONS[activation]())
        linear = self._filled(nn.Linear(width, outputs, device="meta"), weight, bias)
        return nn.Sequential(linear, _ACTIVATIONS[activation]()) if activation else linear

    def conv(self, layer: layers.Conv) -> nn.Module:
        kernel, bias, padding = self._weights[f"{layer.name}.weight"], None, layer.padding
        if self._fold:
            kernel, bias, padding = rewrites.folded(self._weights, layer)
        sizes = layer.channels, layer.outputs, kernel.shape[2:], layer.stride, padding
        module = self._filled(nn.Conv2d(*sizes, groups=layer.groups, device="meta"), kernel, bias)
        if not self._fold:
            norm = self._filled(
                nn.BatchNorm2d(layer.outputs, layer.epsilon), *self._pair(layer.norm)
            )
            for part in ("running_mean", "running_var"):
                setattr(norm, part, torch.from_numpy(self._weights[f"{layer.norm}.{part}"]))
            module = nn.Sequential(module, norm)
        return ours.Unit(module, layer.relu)

    def pool(self, layer: layers.Pool) -> nn.Module:
        kind = nn.AvgPool2d if layer.average else nn.MaxPool2d
        return kind(layer.kernel, layer.stride, layer.padding)

    def concat(self, _: layers.Concat) -> nn.Module:
        return ours.Concat()

    def mean(self, _: layers.Mean) -> nn.Module:
        return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())

    def first(self, _: layers.First) -> nn.Module:
        return ours.First()

    def dropout(self, layer: layers.Dropout) -> nn.Module:
        return nn.Dropout(layer.rate)

    def dense(self, layer: layers.Dense) -> nn.Module:
        if layer.tied:
            return self._linear(self._weights[layer.tied], None)
        return self._linear(*self._pair(layer.name), layer.activation)

    def embed(self, layer: layers.Embed) -> nn.Module:
        return ours.Embed(layer, {name: self._held(self._weights[name]) for name in layer.shapes})

    def attention(self, layer: layers.Attention) -> nn.Module:
        pairs = rewrites.projections(self._weights, layer, self._fold)
        return ours.Attention(layer, [self._linear(*pair) for pair in pairs])

    def norm(self, layer: layers.Norm) -> nn.Module:
        norm = nn.LayerNorm(layer.width, layer.epsilon, device="meta")
        return ours.Norm(self._filled(norm, *self._pair(layer.name)))


class _Network(nn.Module):
    def __init__(self, blueprint: Blueprint, builder: _Builder) -> None:
        super().__init__()
        modules = (
            getattr(builder, type(layer).__name__.lower())(layer) for layer in blueprint.layers
        )
        self.layers = nn.ModuleList(modules)
        # The trainable parameters, by their names in the fixture.
        self.trained = builder.trained
        self._inputs, self._outputs = blueprint.inputs, list(blueprint.outputs.values())
        self._wiring = blueprint.wiring()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Does what Blueprint.run does, with the wiring worked out before any pass is timed."""
        values = dict(zip(self._inputs, inputs, strict=True))
        for layer, (name, reads, spent) in zip(self.layers, self._wiring, strict=True):
            values[name] = layer(*[values[read] for read in reads])
            for value in spent:
                del values[value]
        return tuple(values[name] for name in self._outputs)

    def loss(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> Tensor:
        (logits,), labels = outputs, batch["labels"]
        if labels.dim() == 2:
            labels = labels.masked_fill(batch[MASK] == 0, -100).flatten()
            logits = logits.flatten(0, 1)
        return functional.cross_entropy(logits, labels, ignore_index=-100)


def names() -> tuple[list[str], list[str]]:
    blueprint = Blueprint.read()
    return blueprint.inputs, list(blueprint.outputs)


def build(job: Job, fold: bool) -> nn.Module:
    return _Network(Blueprint.read(), _Builder(job, fold))
