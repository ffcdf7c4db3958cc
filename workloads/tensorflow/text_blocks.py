"""Keras blocks for the networks that read text, plain or rewritten to skip the padding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from workloads.tensorflow.held import Holder

# The weights are replaced at once, so initialising them at random would only cost time.
_ZERO_INITIALISED = {"kernel_initializer": "zeros"}


class _Function(keras.layers.Layer):
    """Unlike Keras's Lambda, it infers the type of its result as well as the shape."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def call(self, arguments: list[Any]) -> Any:
        return self.function(*arguments)


def applied(function: Callable[..., Any], *arguments: Any) -> Any:
    """Applies a function of TensorFlow's operations to Keras's symbolic tensors."""
    return _Function(function)(list(arguments))


class _Tied(keras.layers.Layer):
    """A dense layer whose matrix is an embedding's table."""

    def __init__(self, embedding: Any, has_bias: bool) -> None:
        super().__init__()
        self.embedding = embedding
        self.bias = self.add_weight((embedding.input_dim,), "zeros") if has_bias else None

    def call(self, x: Any) -> Any:
        table = keras.ops.cast(self.embedding.embeddings, x.dtype)
        # With more than two axes, the table's gradient would first be computed for each row.
        logits = tf.matmul(tf.reshape(x, (-1, x.shape[-1])), table, transpose_b=True)
        if self.bias is not None:
            logits = tf.nn.bias_add(logits, self.bias.value)
        return logits if x.shape.rank == 2 else tf.reshape(logits, (*x.shape[:-1], -1))


@dataclass(frozen=True)
class Layout:
    """Where a batch's tokens are. Each row's padding follows its real tokens."""

    # Of shape [batch, length].
    is_real: Any
    # The row and the position of each real token, or None if the padding is kept.
    places: Any = None

    def packed(self, x: Any) -> Any:
        """Turns [batch, length, width] into [tokens, width], unless the padding is kept."""
        return x if self.places is None else applied(tf.gather_nd, x, self.places)

    def padded(self, x: Any) -> Any:
        """Undoes `packed`, with zeros for the padding."""
        if self.places is None:
            return x
        shape = (*self.is_real.shape, x.shape[-1])
        return applied(lambda places, rows: tf.scatter_nd(places, rows, shape), self.places, x)


@dataclass(frozen=True)
class Blocks:
    """Each block takes the name that its weights have in the fixture."""

    holder: Holder
    heads: int
    epsilon: float
    dropout_rate: float
    attention_dropout_rate: float
    rewritten: bool

    def layout(self, is_real: Any) -> Layout:
        return Layout(is_real, applied(tf.where, is_real) if self.rewritten else None)

    def _fill(self, layer: Any, name: str) -> None:
        names = (f"{name}.weight", f"{name}.bias")
        self.holder.fill(layer.weights, *names[: len(layer.weights)])

    def table(self, name: str) -> Any:
        layer = keras.layers.Embedding(*self.holder.weights[name].shape, "zeros")
        layer.build()
        self.holder.fill(layer.weights, name, table=True)
        return layer

    def tied(self, table: Any, x: Any, bias: str | None = None) -> Any:
        layer = _Tied(table, bias is not None)
        if bias:
            self.holder.fill([layer.bias], bias)
        return layer(x)

    def dense(self, name: str, x: Any, activation: str | None = None) -> Any:
        weights = self.holder.weights
        units, has_bias = len(weights[f"{name}.weight"]), f"{name}.bias" in weights
        layer = keras.layers.Dense(units, activation, has_bias, **_ZERO_INITIALISED)
        x = layer(x)
        self._fill(layer, name)
        return x

    def norm(self, name: str, x: Any) -> Any:
        layer = keras.layers.LayerNormalization(epsilon=self.epsilon)
        x = layer(x)
        self._fill(layer, name)
        return x

    def dropout(self, x: Any) -> Any:
        return keras.layers.Dropout(self.dropout_rate)(x)

    def attention(
        self,
        projections: Sequence[str],
        x: Any,
        source: Any,
        layouts: tuple[Layout, Layout],
        is_causal: bool = False,
    ) -> Any:
        """`projections` names the dense layers of the query, the key, the value and the output.

        `layouts` has that of `x` and the result, and then that of `source`.
        """
        if self.rewritten:
            return self._unpadded_attention(projections, x, source, layouts, is_causal)
        layer = keras.layers.MultiHeadAttention(
            num_heads=self.heads,
            key_dim=x.shape[-1] // self.heads,
            dropout=self.attention_dropout_rate,
            use_bias=f"{projections[0]}.bias" in self.holder.weights,
            **_ZERO_INITIALISED,
        )
        # Padding comes last, so a causal mask hides it from every real token.
        visible = None if is_causal else keras.ops.expand_dims(layouts[1].is_real, 1)
        x = layer(x, source, attention_mask=visible, use_causal_mask=is_causal)
        parts = layer.query_dense, layer.key_dense, layer.value_dense, layer.output_dense
        for part, name in zip(parts, projections, strict=True):
            self._fill(part, name)
        return x

    def _unpadded_attention(
        self,
        projections: Sequence[str],
        x: Any,
        source: Any,
        layouts: tuple[Layout, Layout],
        is_causal: bool,
    ) -> Any:
        """Projects only the real tokens, and pads them again for attention itself."""
        queries, keys = layouts

        def by_head(part: Any) -> Any:
            return tf.transpose(tf.reshape(part, (*part.shape[:2], self.heads, -1)), (0, 2, 1, 3))

        def weights_of(query: Any, key: Any, is_real: Any) -> Any:
            scale = (query.shape[-1] // self.heads) ** -0.5
            scores = tf.matmul(by_head(query * scale), by_head(key), transpose_b=True)
            places = tf.range(key.shape[1])
            visible = places <= places[:, None] if is_causal else is_real[:, None, None]
            lowest = tf.constant(scores.dtype.min / 2, scores.dtype)
            return tf.nn.softmax(scores + tf.where(visible, tf.zeros_like(lowest), lowest))

        def mixed(weights: Any, value: Any) -> Any:
            result = tf.transpose(tf.matmul(weights, by_head(value)), (0, 2, 1, 3))
            return tf.reshape(result, (*result.shape[:2], -1))

        query = queries.padded(self.dense(projections[0], x))
        key, value = (keys.padded(self.dense(name, source)) for name in projections[1:3])
        weights = applied(weights_of, query, key, keys.is_real)
        weights = keras.layers.Dropout(self.attention_dropout_rate)(weights)
        return self.dense(projections[3], queries.packed(applied(mixed, weights, value)))
