"""BERT's pre-training in Keras, with only the masked positions projected to the vocabulary."""

from typing import Any

import keras
import tensorflow as tf

from workloads.models.bert_pretraining import NO_LABEL
from workloads.models.spec import Spec
from workloads.tensorflow.held import Holder
from workloads.tensorflow.text_blocks import Blocks, Layout, applied

INPUTS = ("input_ids", "token_type_ids", "attention_mask", "masked_positions")
_PROJECTIONS = ("self.query", "self.key", "self.value", "output.dense")


def _at(states: Any, positions: Any) -> Any:
    return applied(lambda x, indices: tf.gather(x, indices, batch_dims=1), states, positions)


def _embedded(blocks: Blocks, words: Any, ids: Any, types: Any) -> Any:
    positions = blocks.table("bert.embeddings.position_embeddings.weight")
    segments = blocks.table("bert.embeddings.token_type_embeddings.weight")
    places = applied(lambda given: tf.range(given.shape[1])[None], ids)
    x = words(ids) + segments(types) + positions(places)
    return blocks.dropout(blocks.norm("bert.embeddings.LayerNorm", x))


def _layer(
    blocks: Blocks, index: int, x: Any, layout: Layout, source: Any, source_layout: Layout
) -> Any:
    """What one layer makes of the tokens `x`, which attend to the tokens `source`."""
    name = f"bert.encoder.layer.{index}"
    projections = [f"{name}.attention.{part}" for part in _PROJECTIONS]
    attended = blocks.attention(projections, x, source, (layout, source_layout))
    x = blocks.norm(f"{name}.attention.output.LayerNorm", x + blocks.dropout(attended))
    hidden = blocks.dense(f"{name}.intermediate.dense", x, "gelu")
    added = blocks.dropout(blocks.dense(f"{name}.output.dense", hidden))
    return blocks.norm(f"{name}.output.LayerNorm", x + added)


def build(spec: Spec, holder: Holder, inputs: dict[str, Any], rewritten: bool) -> dict[str, Any]:
    """Rewritten, it skips the padding, and in the last layer every token that no head reads."""
    config = spec.config
    blocks = Blocks(
        holder,
        heads=config["num_attention_heads"],
        epsilon=config["layer_norm_eps"],
        dropout_rate=config["hidden_dropout_prob"],
        attention_dropout_rate=config["attention_probs_dropout_prob"],
        rewritten=rewritten,
    )
    words = blocks.table("bert.embeddings.word_embeddings.weight")
    layout = blocks.layout(keras.ops.not_equal(inputs["attention_mask"], 0))
    x = layout.packed(_embedded(blocks, words, inputs["input_ids"], inputs["token_type_ids"]))
    *earlier, last = range(config["num_hidden_layers"])
    for index in earlier:
        x = _layer(blocks, index, x, layout, x, layout)
    # The pooler reads position 0.
    read = keras.ops.pad(inputs["masked_positions"], ((0, 0), (1, 0)))
    if rewritten:
        whole_rows = Layout(keras.ops.ones_like(read, "bool"))
        x = _layer(blocks, last, _at(layout.padded(x), read), whole_rows, x, layout)
    else:
        x = _at(_layer(blocks, last, x, layout, x, layout), read)
    masked = blocks.dense("cls.predictions.transform.dense", x[:, 1:], "gelu")
    masked = blocks.norm("cls.predictions.transform.LayerNorm", masked)
    pooled = blocks.dense("bert.pooler.dense", x[:, 0], "tanh")
    return {
        "token_logits": blocks.tied(words, masked, bias="cls.predictions.bias"),
        "sentence_logits": blocks.dense("cls.seq_relationship", pooled),
    }


def loss(spec: Spec, outputs: dict[str, Any], inputs: dict[str, Any]) -> Any:
    cross_entropy, labels = tf.nn.sparse_softmax_cross_entropy_with_logits, inputs["masked_labels"]
    is_used = tf.cast(tf.not_equal(labels, NO_LABEL), tf.float32)
    of_tokens = cross_entropy(tf.maximum(labels, 0), outputs["token_logits"])
    of_sentences = cross_entropy(inputs["next_sentence_labels"], outputs["sentence_logits"])
    return tf.reduce_sum(is_used * of_tokens) / tf.reduce_sum(is_used) + tf.reduce_mean(
        of_sentences
    )
