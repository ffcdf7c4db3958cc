"""Faster ways to compute a model's dense layers and its attention on a CPU.

A decoding step multiplies each matrix of weights by a few rows, so its speed is the speed at which
the weights are read. BLAS and oneDNN reach about half of the memory's bandwidth on that. Written as
a product and a sum, it becomes a plain loop in Inductor's hands, which comes close to all of it.
"""

from typing import Any

import torch
import transformers
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from workloads.pytorch.generation.dense import linear_layers

# With more rows, arithmetic counts for more than reading, and oneDNN is faster.
_MOST_REDUCED_ROWS = 8
# oneDNN chooses a layout for this many rows. For a single row, it would leave the weights unpacked.
_PACKED_FOR_ROWS = 128


def _by_onednn(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """PyTorch would use MKL for fp32, which is slow on AMD's processors."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _is_reduced(x: torch.Tensor) -> bool:
    return bool(torch.compiler.is_compiling() and x.numel() <= _MOST_REDUCED_ROWS * x.shape[-1])


def _by_reduction(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """The product in fp32. Inductor fuses the rows' sums, so that the weights are read once."""
    rows = [(row * weight.float()).sum(-1) for row in x.float().reshape(-1, x.shape[-1])]
    return torch.stack(rows).view(*x.shape[:-1], -1)


class _Dense(torch.nn.Module):
    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features = layer.in_features, layer.out_features
        self.weight, self.bias = layer.weight, layer.bias

    def _with_bias(self, y: torch.Tensor) -> torch.Tensor:
        return y if self.bias is None else y + self.bias


class _Packed(_Dense):
    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__(layer)
        del self.weight
        weight = layer.weight.contiguous()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight, _PACKED_FOR_ROWS)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return _by_onednn(x, self.weight, self.bias)


class _Reduced(_Dense):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if _is_reduced(x):
            return self._with_bias(_by_reduction(x, self.weight)).to(x.dtype)
        return _by_onednn(x, self.weight, self.bias)


class _ReducedInt8(_Dense):
    """Holds the parts of torchao's tensor, which a compiled step would unwrap in every call."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__(layer)
        self.integers = torch.nn.Buffer(layer.weight.qdata)
        self.scales = torch.nn.Buffer(layer.weight.scale.flatten())
        has_bf16 = torch.cpu._is_avx512_bf16_supported()
        self._product_dtype = torch.bfloat16 if has_bf16 else torch.float32

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if _is_reduced(x):
            y = _by_reduction(x, self.integers)
        else:
            y = _by_onednn(x.to(self._product_dtype), self.integers.to(self._product_dtype), None)
        return self._with_bias(y * self.scales).to(x.dtype)


class _UnwrappedInt4(_Dense):
    """Calls torchao's kernel on the parts of its tensor, for the same reason."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__(layer)
        self.integers = torch.nn.Buffer(layer.weight.qdata)
        self.scales = torch.nn.Buffer(layer.weight.scale_and_zero)
        self._group = layer.weight.block_size[-1]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows = x.reshape(-1, x.shape[-1]).contiguous()
        y = torch._weight_int4pack_mm_for_cpu(rows, self.integers, self._group, self.scales)
        return self._with_bias(y[:, : self.out_features].reshape(*x.shape[:-1], -1))


_FOR_QUANTISED = {"Int8Tensor": _ReducedInt8, "Int4OpaqueTensor": _UnwrappedInt4}


def _attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """A compiled step's attention as reductions, which need no copy of keys that heads share."""
    batch, heads, length, width = query.shape
    if length > 1 or not torch.compiler.is_compiling():
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)  # type: ignore[no-any-return]
    grouped = (batch, key.shape[1], heads // key.shape[1], -1)
    scores = (query.reshape(grouped).float()[:, :, :, None] * key[:, :, None]).sum(-1)
    scores = scores.view(batch, heads, 1, -1) * (options.get("scaling") or width**-0.5)
    if (position_bias := options.get("position_bias")) is not None:
        scores = scores + position_bias
    if attention_mask is not None and attention_mask.dtype == torch.bool:
        scores = scores.masked_fill(~attention_mask, -torch.inf)
    elif attention_mask is not None:
        scores = scores + attention_mask
    weights = scores.softmax(-1).view(grouped)
    mixed = (weights[..., None] * value[:, :, None]).sum(-2)
    return mixed.view(batch, 1, heads, -1).to(query.dtype), None


def _copy_out_of_the_files(model: torch.nn.Module) -> None:
    """Mapped weights are not aligned to cache lines, and do not lie in huge pages."""
    for weights in model.parameters():
        if hasattr(weights, "qdata"):
            for name in weights.__tensor_flatten__()[0]:
                setattr(weights, name, getattr(weights, name).clone())
        else:
            weights.data = weights.data.clone(memory_format=torch.contiguous_format)


def use_packed_weights(model: torch.nn.Module) -> None:
    """Computes dense layers by oneDNN, from weights that are in its own layout."""
    for name in list(linear_layers(model)):
        model.set_submodule(name, _Packed(model.get_submodule(name)))
    _copy_out_of_the_files(model)


def use_reductions(model: torch.nn.Module) -> None:
    """Computes a compiled step by Inductor's own loops, and the prompt by oneDNN."""
    layers = linear_layers(model)
    _copy_out_of_the_files(model)
    for name, layer in layers.items():
        model.set_submodule(name, _FOR_QUANTISED.get(type(layer.weight).__name__, _Reduced)(layer))
    transformers.AttentionInterface.register("sdpa", _attention)
