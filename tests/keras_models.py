"""Saves small Keras models into the working folder. It runs in TensorFlow's environment."""

from pathlib import Path

import keras
import tensorflow as tf
from keras import layers

GATE = """import keras

class Gate(keras.layers.Layer):
    def call(self, x):
        return x * keras.ops.sigmoid(x)
"""


def images():
    pixels = keras.Input((None, None, 3), name="pixels")
    features = layers.Conv2D(4, 3)(layers.Rescaling(1 / 255)(pixels))
    features = layers.Conv2D(4, 1, groups=2)(features)
    pooled = layers.Dropout(0.5)(layers.GlobalMaxPooling2D()(features))
    scores = layers.Dense(5, activation="gelu")(pooled)
    outputs = {"map": features, "head": [scores, keras.ops.top_k(scores, 2)[1]]}
    keras.Model(pixels, outputs).save("images.keras")


def tokens():
    steps = [keras.Input((None,), name="tokens"), layers.Embedding(50, 8), layers.LSTM(4)]
    keras.Sequential(steps).export("tokens", verbose=False)


def with_code():
    Path("gates.py").write_text(GATE)
    Path("custom_objects.py").write_text("from gates import Gate")
    exec(GATE, defined := {})
    steps = [keras.Input((6,)), layers.Dense(3), defined["Gate"](), layers.Lambda(lambda x: 2 * x)]
    keras.Sequential(steps).save("code.keras")


def counter():
    module = tf.Module()
    module.calls = tf.Variable(0.0)
    module.run = tf.function(lambda x: x + module.calls.assign_add(1.0))
    signature = module.run.get_concrete_function(tf.TensorSpec([None, 3]))
    tf.saved_model.save(module, "counter", signature)


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    for save in (images, tokens, with_code, counter):
        save()
