"""ResNet-50 in TensorFlow, twice: from Keras layers, and from plain operations on constants.

Padding is explicit in both. "same" pads unevenly at stride 2, which is another function.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from workloads.harness.adapter import Job
from workloads.harness.tensors import Tensors
from workloads.models import resnet50 as layout

Unit = Callable[[layout.Conv, Any], Any]
_HWIO = (2, 3, 1, 0)


def arrange(inputs: Tensors) -> Tensors:
    """The fixture's inputs in TensorFlow's layout, NHWC."""
    return {"images": inputs["images"].transpose(0, 2, 3, 1)}


def _blocks(x: Any, unit: Unit, relu: Callable[[Any], Any]) -> Any:
    for block in layout.BLOCKS:
        shortcut = unit(block.projection, x) if block.projection else x
        x = relu(unit(block.spatial, relu(unit(block.reduce, x))))
        x = relu(unit(block.expand, x) + shortcut)
    return x


def layers(weights: Tensors) -> Any:
    """A Keras model under the global dtype policy, with an fp32 head."""
    import keras

    def unit(conv: layout.Conv, x: Any) -> Any:
        if conv.stride > 1 and conv.kernel > 1:
            x = keras.layers.ZeroPadding2D(conv.kernel // 2)(x)
        convolution = keras.layers.Conv2D(
            conv.outputs,
            conv.kernel,
            conv.stride,
            padding="same" if conv.stride == 1 else "valid",
            use_bias=False,
            kernel_initializer="zeros",
        )
        norm = keras.layers.BatchNormalization(epsilon=layout.EPSILON)
        x = norm(convolution(x))
        convolution.set_weights([weights[f"{conv.name}.weight"].transpose(_HWIO)])
        norm.set_weights([weights[f"{conv.norm}.{part}"] for part in layout.NORM_PARTS])
        return x

    def relu(x: Any) -> Any:
        return keras.layers.ReLU()(x)

    images = keras.Input((None, None, 3), name="images")
    # Zeros never win the maximum after a ReLU, so they pad as minus infinity would.
    x = keras.layers.ZeroPadding2D(1)(relu(unit(layout.STEM, images)))
    x = _blocks(keras.layers.MaxPooling2D(3, 2)(x), unit, relu)
    classifier = keras.layers.Dense(len(weights["fc.bias"]), dtype="float32")
    logits = classifier(keras.layers.GlobalAveragePooling2D()(x))
    classifier.set_weights([weights["fc.weight"].T, weights["fc.bias"]])
    return keras.Model({"images": images}, {"logits": logits})


def folded(job: Job, dtype: Any) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A function to trace, in which the weights become the graph's constants."""
    weights = job.weights()

    def constant(values: Any) -> Any:
        return tf.constant(values.astype(dtype.as_numpy_dtype))

    def unit(conv: layout.Conv, x: Any) -> Any:
        kernel, bias = layout.folded(weights, conv)
        kernel, width = layout.trimmed(conv, kernel, job.image_size or 0)
        padding = "SAME" if conv.stride == 1 and width else "VALID"
        if conv.stride > 1 and width:
            x = _pad(x, width)
        x = tf.nn.conv2d(x, constant(kernel.transpose(_HWIO)), conv.stride, padding)
        return tf.nn.bias_add(x, constant(bias))

    def model(inputs: dict[str, Any]) -> dict[str, Any]:
        x = _pad(tf.nn.relu(unit(layout.STEM, inputs["images"])), 1)
        x = _blocks(tf.nn.max_pool2d(x, 3, 2, "VALID"), unit, tf.nn.relu)
        x = tf.matmul(tf.reduce_mean(x, axis=(1, 2)), constant(weights["fc.weight"].T))
        return {"logits": tf.nn.bias_add(x, constant(weights["fc.bias"]))}

    return model


def _pad(x: Any, width: int) -> Any:
    return tf.pad(x, [[0, 0], [width, width], [width, width], [0, 0]])
