"""The multiplication of two matrices."""

from typing import Any

import tensorflow as tf

from workloads.harness.adapter import Job
from workloads.harness.tensors import Tensors


def arrange(inputs: Tensors) -> Tensors:
    return inputs


def layers(job: Job) -> Any:
    import keras

    dtype = keras.mixed_precision.global_policy().compute_dtype
    return lambda given, training: {
        "product": tf.cast(given["x"], dtype) @ tf.cast(given["y"], dtype)
    }


def folded(job: Job, dtype: Any) -> Any:
    return lambda given: {"product": given["x"] @ given["y"]}
