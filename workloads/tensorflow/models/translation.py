"""MLPerf's Transformer as plain operations: its encoder, and one cached step of its decoder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from workloads.harness import tensors
from workloads.harness.tensors import Array, Tensors
from workloads.models import translation

# The keys and the values of each decoder layer, of shape [rows, heads, length, head width].
Cache = list[tuple[Any, Any]]

_EMBEDDING = "shared.weight"


def _merged(stored: Tensors) -> Tensors:
    """The model's parameters, with the projections of one input as one matrix, inputs first."""
    weights = {
        name.removeprefix("model."): values
        for name, values in stored.items()
        if translation.is_parameter(name)
    }
    for block in [name.removesuffix(".q_proj.weight") for name in weights if ".q_proj" in name]:
        together = "qkv" if block.endswith("self_attn") else "kv"
        weights[f"{block}.{together}_proj.weight"] = np.concatenate(
            [weights.pop(f"{block}.{part}_proj.weight") for part in together]
        )
    return {name: values if name == _EMBEDDING else values.T for name, values in weights.items()}


class Model:
    """Reads a checkpoint of transformers' Pegasus onto the current device."""

    def __init__(self, checkpoint: Path, dtype: Any) -> None:
        config = json.loads((checkpoint / "config.json").read_text(encoding="utf-8"))
        self.start_token: int = config["decoder_start_token_id"]
        self._dtype = dtype
        self._width, self._heads = config["d_model"], config["decoder_attention_heads"]
        self._epsilon = config[translation.NORM_EPSILON_KEY]
        self._encoder, self._decoder = (
            [f"{stack}.layers.{index}" for index in range(config[f"{stack}_layers"])]
            for stack in ("encoder", "decoder")
        )
        stored: Tensors = {}
        for shard in sorted(checkpoint.glob("*.safetensors")):
            stored |= tensors.read(shard)
        self._positions = self._resident(stored["model.decoder.embed_positions.weight"])
        self.weights = {name: self._resident(values) for name, values in _merged(stored).items()}

    def _resident(self, values: Array) -> Any:
        return tf.identity(tf.constant(np.ascontiguousarray(values, self._dtype.as_numpy_dtype)))

    @property
    def step_weights(self) -> list[Any]:
        """The weights that each step reads. The source is projected only once."""
        return [
            weight
            for name, weight in self.weights.items()
            if not name.startswith("encoder.") and ".kv_proj" not in name
        ]

    def _embed(self, ids: Any, positions: Any) -> Any:
        scaled = tf.gather(self.weights[_EMBEDDING], ids) * self._width**0.5
        return tf.reshape(scaled + tf.gather(self._positions, positions), (-1, self._width))

    def _norm(self, name: str, x: Any) -> Any:
        # Computed in fp32, because fp16 cannot hold epsilon or the square of a large value.
        x, gain, shift = (
            tf.cast(tensor, tf.float32)
            for tensor in (x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])
        )
        mean, variance = tf.nn.moments(x, [1], keepdims=True)
        x = tf.nn.batch_normalization(x, mean, variance, shift, gain, self._epsilon)
        return tf.cast(x, self._dtype)

    def _linear(self, name: str, x: Any) -> Any:
        y, bias = tf.matmul(x, self.weights[f"{name}.weight"]), self.weights.get(f"{name}.bias")
        return y if bias is None else tf.nn.bias_add(y, bias)

    def _feed_forward(self, layer: str, x: Any) -> Any:
        hidden = self._linear(f"{layer}.fc1", self._norm(f"{layer}.final_layer_norm", x))
        return x + self._linear(f"{layer}.fc2", tf.nn.relu(hidden))

    def _projected(self, name: str, x: Any, rows: int) -> list[Any]:
        """Each of a merged projection's parts, of shape [rows, heads, length, head width]."""
        y = self._linear(name, x)
        shape = (rows, -1, y.shape[-1] // self._width, self._heads, self._width // self._heads)
        return list(tf.unstack(tf.transpose(tf.reshape(y, shape), (2, 0, 3, 1, 4))))

    def _attend(self, block: str, query: Any, keys: Any, values: Any, visible: Any = None) -> Any:
        scores = tf.matmul(query * query.shape[-1] ** -0.5, keys, transpose_b=True)
        if visible is not None:
            scores = tf.where(visible, scores, tf.constant(-np.inf, self._dtype))
        y = tf.transpose(tf.matmul(tf.nn.softmax(scores), values), (0, 2, 1, 3))
        return self._linear(f"{block}.out_proj", tf.reshape(y, (-1, self._width)))

    def encode(self, prompts: Any) -> Cache:
        """The keys and values of the source, which all beams of a prompt share."""
        batch, length = prompts.shape
        x = self._embed(prompts, tf.range(length))
        for layer in self._encoder:
            block = f"{layer}.self_attn"
            normed = self._norm(f"{block}_layer_norm", x)
            x += self._attend(block, *self._projected(f"{block}.qkv_proj", normed, batch))
            x = self._feed_forward(layer, x)
        x = self._norm("encoder.layer_norm", x)
        projected = (self._projected(f"{n}.encoder_attn.kv_proj", x, batch) for n in self._decoder)
        return [(keys, values) for keys, values in projected]

    def empty_cache(self, rows: int, length: int) -> Cache:
        zeros = tf.zeros((rows, self._heads, length, self._width // self._heads), self._dtype)
        return [(zeros, zeros) for _ in self._decoder]

    def decode(
        self, tokens: Any, position: Any, cache: Cache, source: Cache, static: bool
    ) -> tuple[Any, Cache]:
        """The fp32 logits that follow one token of each row, and the cache with that token in it.

        A prompt's beams are neighbouring rows. A `static` cache has a slot for every step from the
        start, as XLA needs. Any other grows by one slot in each step.
        """
        rows, batch = tokens.shape[0], source[0][0].shape[0]
        slots = tf.range(cache[0][0].shape[2], dtype=position.dtype) if static else None

        def stored(past: Any, latest: Any) -> Any:
            if slots is None:
                return tf.concat([past, latest], 2)
            return tf.where(tf.equal(slots, position)[:, None], latest, past)

        x, updated = self._embed(tokens, position), []
        for layer, past, of_source in zip(self._decoder, cache, source, strict=True):
            block = f"{layer}.self_attn"
            normed = self._norm(f"{block}_layer_norm", x)
            query, key, value = self._projected(f"{block}.qkv_proj", normed, rows)
            keys, values = stored(past[0], key), stored(past[1], value)
            updated.append((keys, values))
            visible = None if slots is None else slots <= position
            x += self._attend(block, query, keys, values, visible)

            block = f"{layer}.encoder_attn"
            normed = self._norm(f"{block}_layer_norm", x)
            (query,) = self._projected(f"{block}.q_proj", normed, batch)
            x = self._feed_forward(layer, x + self._attend(block, query, *of_source))
        x = self._norm("decoder.layer_norm", x)
        logits = tf.matmul(x, self.weights[_EMBEDDING], transpose_b=True)
        return tf.cast(logits, tf.float32), updated
