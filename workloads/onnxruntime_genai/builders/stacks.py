"""The encoders and decoders of T5 and Pegasus, with their modules under common names."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch


@dataclass(frozen=True)
class Attention:
    norm: Any
    query: Any
    key: Any
    value: Any
    output: Any
    scale: float


@dataclass(frozen=True)
class Layer:
    """Each of its parts is normalised first, and its result is added to its input."""

    attention: Attention
    # Only a decoder has it.
    cross_attention: Attention | None
    mlp_norm: Any
    # With the names of GenAI's builder: fc1 and fc2, or gate_proj, up_proj and down_proj.
    mlp: Any


@dataclass(frozen=True)
class Stack:
    layers: list[Layer]
    final_norm: Any
    embedding: Any
    heads: int
    head_size: int
    activation: str
    embedding_scale: float = 1
    position_embeddings: Any = None
    # What is added to attention's scores, of shape [heads, 2 * farthest + 1], for each distance
    # from a query to a key between -farthest and farthest. Greater distances get the last value.
    distance_bias: Any = None


def _t5_attention(norm: Any, module: Any) -> Attention:
    return Attention(norm, module.q, module.k, module.v, module.o, scale=1.0)


def _t5_layer(block: Any) -> Layer:
    first, *middle, last = block.layer
    dense = last.DenseReluDense
    if hasattr(dense, "wi"):
        mlp = SimpleNamespace(fc1=dense.wi, fc2=dense.wo)
    else:
        mlp = SimpleNamespace(gate_proj=dense.wi_0, up_proj=dense.wi_1, down_proj=dense.wo)
    cross = _t5_attention(middle[0].layer_norm, middle[0].EncDecAttention) if middle else None
    return Layer(_t5_attention(first.layer_norm, first.SelfAttention), cross, last.layer_norm, mlp)


def _t5(stack: Any) -> Stack:
    config, first = stack.config, stack.block[0].layer[0].SelfAttention
    farthest = config.relative_attention_max_distance
    buckets = first._relative_position_bucket(
        torch.arange(-farthest, farthest + 1),
        bidirectional=not first.is_decoder,
        num_buckets=config.relative_attention_num_buckets,
        max_distance=farthest,
    )
    return Stack(
        [_t5_layer(block) for block in stack.block],
        stack.final_layer_norm,
        stack.embed_tokens.weight,
        config.num_heads,
        config.d_kv,
        config.dense_act_fn,
        distance_bias=first.relative_attention_bias(buckets).T,
    )


def _pegasus_attention(norm: Any, module: Any) -> Attention:
    projections = module.q_proj, module.k_proj, module.v_proj, module.out_proj
    return Attention(norm, *projections, scale=module.scaling)


def _pegasus_layer(block: Any) -> Layer:
    own, cross = _pegasus_attention(block.self_attn_layer_norm, block.self_attn), None
    if hasattr(block, "encoder_attn"):
        cross = _pegasus_attention(block.encoder_attn_layer_norm, block.encoder_attn)
    return Layer(own, cross, block.final_layer_norm, block)


def _pegasus(stack: Any) -> Stack:
    first = stack.layers[0].self_attn
    return Stack(
        [_pegasus_layer(block) for block in stack.layers],
        stack.layer_norm,
        stack.embed_tokens.weight,
        first.num_heads,
        first.head_dim,
        stack.config.activation_function,
        embedding_scale=stack.embed_scale,
        position_embeddings=stack.embed_positions.weight,
    )


def describe(stack: Any) -> Stack:
    """Takes a model's encoder or its decoder."""
    return {"t5": _t5, "pegasus": _pegasus}[stack.config.model_type](stack)
