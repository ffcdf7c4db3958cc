"""The faster layer that TensorFlow's tuned paths put in place of Keras's own."""

from typing import Any

import keras
import tensorflow as tf


class FusedBatchNormalization(keras.layers.BatchNormalization):
    """Batch norm by TensorFlow's fused kernels, which Keras 3 no longer calls.

    Without XLA, each step of Keras's formula and of its gradient is a pass over the memory.
    """

    def call(self, inputs: Any, training: bool = False) -> Any:
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs,
            self.gamma,
            self.beta,
            self.moving_mean,
            self.moving_variance,
            self.epsilon,
            is_training=training,
            exponential_avg_factor=1 - self.momentum,
        )
        if training:
            self.moving_mean.assign(mean)
            self.moving_variance.assign(variance)
        return outputs
