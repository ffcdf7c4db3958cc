"""Usage: keras_application.py NAME WEIGHTS FILE. Saves one of Keras's applications."""

import sys

import keras
import numpy as np


def _calibrate(model: keras.Model) -> None:
    """Gives the batch norms real statistics. With their initial ones, the signal would die out."""
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for layer in norms:
        layer.momentum = 0.0
    random, shape = np.random.default_rng(0), (8, *model.input_shape[1:])
    takes_pixels = any(isinstance(layer, keras.layers.Rescaling) for layer in model.layers)
    images = random.uniform(0, 255, shape) if takes_pixels else random.standard_normal(shape)
    model(images.astype(np.float32), training=True)


def main(name: str, weights: str, file: str) -> None:
    keras.utils.set_random_seed(0)
    is_seeded = weights == "seeded"
    application = getattr(keras.applications, name)
    model = application(weights=None if is_seeded else weights, input_shape=(224, 224, 3))
    if is_seeded:
        _calibrate(model)
    model.save(file)


if __name__ == "__main__":
    main(*sys.argv[1:])
