"""Exports masked attention in the form that the engines recognise and fuse.

For a mask of booleans, PyTorch's exporter puts IsNaN and Where after the softmax. They change
nothing, since it masks with a finite number, but they cost two passes over the attention weights
and keep OpenVINO from fusing the layer. Given the same numbers as a mask of floats, it omits them.
"""

from collections.abc import Callable
from typing import Any

import torch
from onnxscript import ir, opset18
from onnxscript.function_libs.torch_lib.ops.nn import aten_scaled_dot_product_attention


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if attn_mask is not None and attn_mask.dtype == ir.DataType.BOOL:
        kept, masked = (
            opset18.Constant(value=ir.tensor(number, dtype=query.dtype))
            for number in (0.0, query.dtype.min)
        )
        attn_mask = opset18.Where(attn_mask, kept, masked)
    return aten_scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa
    )


TRANSLATIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    torch.ops.aten.scaled_dot_product_attention.default: _attention
}
