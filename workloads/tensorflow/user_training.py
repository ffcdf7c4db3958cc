"""The loss of the user's Keras model, which the trainer and the reference both minimise."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from workloads.harness import objective
from workloads.harness.objective import LEAST_PROBABILITY, Objective, Term
from workloads.tensorflow.held import Held
from workloads.tensorflow.user_models import UserModel, tensors_in


def logits_behind(output: Any) -> Any:
    """What Keras's softmax or sigmoid made this output of, or None if it is from neither."""
    return getattr(output, "_keras_logits", None)


def _logits(output: Any, term: Term, is_binary: bool) -> Any:
    logits = logits_behind(output) if term.is_probability else output
    if logits is not None:
        return tf.cast(logits, tf.float32)
    clipped = tf.clip_by_value(
        tf.cast(output, tf.float32), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY
    )
    return tf.math.log(clipped / (1 - clipped) if is_binary else clipped)


def _losses(loss: str, term: Term, output: Any, labels: Any) -> Any:
    if loss == objective.MSE:
        return tf.square(tf.cast(output, tf.float32) - labels)
    if loss == objective.BINARY_CROSS_ENTROPY:
        return tf.nn.sigmoid_cross_entropy_with_logits(labels, _logits(output, term, True))
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, _logits(output, term, False))


def _term(loss: str, term: Term, output: Any, batch: Mapping[str, Any]) -> Any:
    if loss == objective.OUTPUT:
        return tf.reduce_mean(tf.cast(output, tf.float32))
    losses = _losses(loss, term, output, batch[term.labels])
    # As in Keras's own losses, the steps that a layer has masked as padding do not count.
    mask = getattr(output, "_keras_mask", None)
    if mask is None or mask.shape.rank > losses.shape.rank:
        return tf.reduce_mean(losses)
    losses = tf.reduce_mean(losses, list(range(mask.shape.rank, losses.shape.rank)))
    kept = tf.cast(mask, tf.float32)
    return tf.math.divide_no_nan(tf.reduce_sum(losses * kept), tf.reduce_sum(kept))


def loss_of(model: UserModel, chosen: Objective, batch: Mapping[str, Any]) -> Any:
    """Runs the model in training mode. Its regularisers and its calls of `add_loss` count too."""
    outputs = [tensor for _, tensor in tensors_in(model.call(batch, training=True))]
    terms = [_term(chosen.loss, term, outputs[term.output], batch) for term in chosen.terms]
    terms += [tf.reduce_sum(tf.cast(added, tf.float32)) for added in model.owner.losses]
    return tf.add_n(terms)


def held(model: UserModel, chosen: Objective) -> dict[str, Held]:
    """The fixture has these weights in Keras's own layout."""
    return {
        name: Held(variable, tuple(variable.shape), tuple(range(variable.ndim)))
        for name, variable in zip(chosen.weights, model.owner.weights, strict=True)
    }
