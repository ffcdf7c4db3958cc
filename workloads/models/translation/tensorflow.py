"""MLPerf's Transformer for training, in Keras.

workloads/tensorflow/models/translation.py has the definition that generates text.
"""

from typing import Any

import keras
import tensorflow as tf

from workloads.models import translation
from workloads.models.spec import Spec
from workloads.models.translation import training
from workloads.models.translation.training import DROPOUT, PADDING
from workloads.tensorflow.held import Holder
from workloads.tensorflow.text_blocks import Blocks, Layout, applied

INPUTS = ("source_ids", "target_ids")
_PROJECTIONS = ("query", "key", "value", "output")
# The encoder's output, and where its tokens are.
Source = tuple[Any, Layout]


def _with_positions(vectors: Any, ids: Any) -> Any:
    _, length, width = vectors.shape
    scales = tf.cast(tf.not_equal(ids, PADDING), vectors.dtype)[..., None] * width**0.5
    return vectors * scales + tf.cast(translation.positions(length, width), vectors.dtype)


def _attended(
    blocks: Blocks, name: str, x: Any, layout: Layout, source: Source | None, is_causal: bool
) -> Any:
    normed = blocks.norm(f"{name}.norm", x)
    seen, seen_layout = source or (normed, layout)
    projections = [f"{name}.{part}" for part in _PROJECTIONS]
    attended = blocks.attention(projections, normed, seen, (layout, seen_layout), is_causal)
    return x + blocks.dropout(attended)


def _fed_forward(blocks: Blocks, name: str, x: Any) -> Any:
    hidden = blocks.dense(f"{name}.hidden", blocks.norm(f"{name}.norm", x), "relu")
    return x + blocks.dropout(blocks.dense(f"{name}.output", blocks.dropout(hidden)))


def build(spec: Spec, holder: Holder, inputs: dict[str, Any], rewritten: bool) -> dict[str, Any]:
    """Rewritten, it skips the padding, and so has logits only for the target's real tokens."""
    config = spec.config
    blocks = Blocks(
        holder,
        heads=config["decoder_attention_heads"],
        epsilon=config[translation.NORM_EPSILON_KEY],
        dropout_rate=DROPOUT,
        attention_dropout_rate=DROPOUT,
        rewritten=rewritten,
    )
    table = blocks.table("embedding.weight")

    def stack(name: str, ids: Any, layout: Layout, source: Source | None = None) -> Any:
        x = blocks.dropout(layout.packed(applied(_with_positions, table(ids), ids)))
        for layer in (f"{name}.layers.{index}" for index in range(config[f"{name}_layers"])):
            x = _attended(blocks, f"{layer}.attention", x, layout, None, source is not None)
            if source:
                x = _attended(blocks, f"{layer}.cross_attention", x, layout, source, False)
            x = _fed_forward(blocks, f"{layer}.feed_forward", x)
        return blocks.norm(f"{name}.norm", x)

    source_layout, layout = (blocks.layout(keras.ops.not_equal(inputs[n], PADDING)) for n in INPUTS)
    encoded = stack("encoder", inputs["source_ids"], source_layout)
    shifted = keras.ops.pad(inputs["target_ids"], ((0, 0), (1, 0)), constant_values=PADDING)[:, :-1]
    decoded = stack("decoder", shifted, layout, (encoded, source_layout))
    return {"logits": blocks.tied(table, decoded)}


def loss(spec: Spec, outputs: dict[str, Any], inputs: dict[str, Any]) -> Any:
    logits, labels, vocabulary = outputs["logits"], inputs["target_ids"], spec.config["vocab_size"]
    if logits.shape.rank == 2:
        labels = tf.boolean_mask(labels, tf.not_equal(labels, PADDING))
    other = training.LABEL_SMOOTHING / (vocabulary - 1)
    targets = tf.one_hot(labels, vocabulary, 1 - training.LABEL_SMOOTHING, other)
    losses = tf.nn.softmax_cross_entropy_with_logits(targets, logits)
    is_real = tf.cast(tf.not_equal(labels, PADDING), tf.float32)
    mean = tf.reduce_sum(is_real * losses) / tf.reduce_sum(is_real)
    return mean - training.target_entropy(vocabulary)
