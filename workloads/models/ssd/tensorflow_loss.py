"""SSD's loss in TensorFlow. loss.py computes the same in PyTorch, and explains the near ties."""

from typing import Any

import tensorflow as tf

from workloads.models import ssd
from workloads.models.spec import Spec


def hardest_negatives(losses: Any, is_negative: Any, counts: Any, width: float) -> Any:
    """For each image, the sum of the `counts` largest losses among its negative boxes."""
    constant = tf.stop_gradient(losses)
    hardness = tf.where(is_negative, constant, 0.0)
    ordered = tf.sort(hardness, direction="DESCENDING")
    counts, box_count = counts[:, None], losses.shape[1]
    is_chosen = tf.range(box_count) < counts
    last_in_and_first_out = tf.clip_by_value(tf.concat([counts - 1, counts], 1), 0, box_count - 1)
    neighbours = tf.gather(ordered, last_in_and_first_out, batch_dims=1)
    cut_off = tf.reduce_mean(neighbours, 1, keepdims=True)
    band = tf.maximum(width * cut_off, ssd.NARROWEST_BAND)
    shares = tf.where(is_negative, tf.clip_by_value(0.5 + (hardness - cut_off) / band, 0, 1), 0.0)
    total = tf.maximum(tf.reduce_sum(shares, 1, keepdims=True), 0.5)
    shares *= tf.cast(counts, tf.float32) / total
    # The first term has the value, and the second, which is zero, has the gradient.
    return tf.reduce_sum(tf.where(is_chosen, ordered, 0.0) + shares * (losses - constant), 1)


def _count(is_marked: Any) -> Any:
    return tf.reduce_sum(tf.cast(is_marked, tf.int32), 1)


def _smooth_l1(errors: Any) -> Any:
    sizes = tf.abs(errors)
    return tf.where(sizes < 1, 0.5 * tf.square(errors), sizes - 0.5)


def loss(spec: Spec, outputs: dict[str, Any], inputs: dict[str, Any]) -> Any:
    """The mean over images, each divided by its own number of positive boxes."""
    is_negative = tf.equal(inputs["labels"], ssd.BACKGROUND)
    positives = _count(~is_negative)
    negatives = tf.minimum(ssd.NEGATIVES_PER_POSITIVE * positives, _count(is_negative))
    of_class = tf.nn.sparse_softmax_cross_entropy_with_logits(inputs["labels"], outputs["logits"])
    of_place = tf.reduce_sum(_smooth_l1(outputs["offsets"] - inputs["target_offsets"]), 2)
    of_positives = tf.reduce_sum(tf.where(is_negative, 0.0, of_class + of_place), 1)
    of_negatives = hardest_negatives(of_class, is_negative, negatives, spec.config["tie_width"])
    divisors = tf.cast(tf.maximum(positives, 1), tf.float32)
    return tf.reduce_mean((of_positives + of_negatives) / divisors)
