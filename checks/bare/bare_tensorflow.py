from typing import Any

import numpy as np
import tensorflow as tf
from loop import BATCH, JOB, SETTINGS, SIDE, loop

LAYERS = not SETTINGS.get("fold")
tf.config.threading.set_intra_op_parallelism_threads(JOB["threads"])
tf.config.threading.set_inter_op_parallelism_threads(1)
random = np.random.default_rng(0)


def pad(x: Any, width: int) -> Any:
    if LAYERS:
        return tf.keras.layers.ZeroPadding2D(width)(x)
    return tf.pad(x, [[0, 0], [width, width], [width, width], [0, 0]])


def conv(x: Any, outputs: int, kernel: int, stride: int = 1) -> Any:
    trimmed = False
    if not LAYERS and kernel > 1 and x.shape[1] <= stride:
        kernel, stride, trimmed = x.shape[1], 1, True
    x = pad(x, kernel // 2) if stride > 1 and kernel > 1 else x
    padding = "same" if stride == 1 and not trimmed else "valid"
    if LAYERS:
        x = tf.keras.layers.Conv2D(outputs, kernel, stride, padding, use_bias=False)(x)
        return tf.keras.layers.BatchNormalization(epsilon=1e-5)(x)
    shape = (kernel, kernel, x.shape[-1], outputs)
    weights = random.standard_normal(shape, np.float32) / (kernel * x.shape[-1] ** 0.5)
    x = tf.nn.conv2d(x, weights, stride, padding.upper())
    return tf.nn.bias_add(x, random.standard_normal(outputs, np.float32))


def resnet50(x: Any) -> Any:
    relu = tf.keras.activations.relu if LAYERS else tf.nn.relu
    x = pad(relu(conv(x, 64, 7, 2)), 1)
    x = tf.keras.layers.MaxPooling2D(3, 2)(x) if LAYERS else tf.nn.max_pool2d(x, 3, 2, "VALID")
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for index in range(count):
            stride = 2 if index == 0 and width > 64 else 1
            skip = conv(x, 4 * width, 1, stride) if index == 0 else x
            x = relu(conv(relu(conv(x, width, 1)), width, 3, stride))
            x = relu(conv(x, 4 * width, 1) + skip)
    if LAYERS:
        return tf.keras.layers.Dense(10)(tf.keras.layers.GlobalAveragePooling2D()(x))
    return tf.reduce_mean(x, axis=(1, 2)) @ random.standard_normal((2048, 10), np.float32)


if LAYERS:
    inputs = tf.keras.Input((SIDE, SIDE, 3))
    network = tf.keras.Model(inputs, resnet50(inputs))
    model = tf.function(lambda x: network(x, training=False), jit_compile=SETTINGS.get("xla"))
else:
    model = tf.function(resnet50, autograph=False, jit_compile=SETTINGS.get("xla"))
images = tf.random.normal((BATCH, SIDE, SIDE, 3))

loop(lambda: model(images))
