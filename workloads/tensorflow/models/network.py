"""Builds a model whose family defines it in Keras too, for training.

The family's tensorflow.py names the network's `INPUTS`, and has two functions.
`build(spec, holder, inputs, rewritten)` returns the outputs by name. If `rewritten` is true, it may
build a faster network that computes the same, as a PyTorch network's `rewrite` does.
`loss(spec, outputs, inputs)` gets those outputs in fp32.
"""

from functools import cache
from typing import Any

import keras
import tensorflow as tf

from workloads.harness.adapter import Job
from workloads.harness.tensors import Tensors
from workloads.models.spec import Spec
from workloads.tensorflow.held import Holder
from workloads.tensorflow.models import layered

_spec = cache(Spec.read)


def arrange(inputs: Tensors) -> Tensors:
    return layered.arrange(inputs)


def layers(job: Job) -> Any:
    """A Keras model under the global dtype policy. Its `held` has its variables by name."""
    holder, family = Holder(job.weights()), _spec().module("tensorflow")
    inputs = {
        name: keras.Input(batch_shape=values.shape, dtype=values.dtype.name, name=name)
        for name, values in arrange(job.inputs("a")).items()
        if name in family.INPUTS
    }
    outputs = family.build(_spec(), holder, inputs, job.settings.get("rewrite", False))
    model = keras.Model(inputs, outputs)
    # This bypasses Keras's attribute tracking, which would wrap the dictionary.
    vars(model)["held"] = holder.held
    return model


def loss(outputs: dict[str, Any], inputs: dict[str, Any]) -> Any:
    widened = {name: tf.cast(output, tf.float32) for name, output in outputs.items()}
    return _spec().module("tensorflow").loss(_spec(), widened, inputs)
