"""Switches a Keras model's dropout off and on, and leaves the rest of it in training mode."""

from collections.abc import Iterator
from typing import Any

import keras

# These keep their rate in a Dropout layer too. Their own copy chooses their kernel, and so stays.
_ATTENTIONS = (keras.layers.MultiHeadAttention, keras.layers.GroupQueryAttention)
# How the names of Keras's layers for noise and augmentation begin. Only training is random.
_NOISES = ("Rand", "GaussianNoise", "AugMix", "CutMix", "MixUp")


def _rate_names(layer: Any) -> Iterator[str]:
    """Layers name their rates `rate`, or `dropout`, `recurrent_dropout`, `drop_path` and so on."""
    kinds = " ".join(kind.__name__ for kind in type(layer).__mro__)
    has_rate = "Drop" in kinds or "StochasticDepth" in kinds
    for name, value in vars(layer).items():
        is_rate = "drop" in name or (has_rate and name == "rate")
        if is_rate and isinstance(value, float) and 0 < value < 1:
            yield name


def _is_noise(layer: Any) -> bool:
    return type(layer).__module__.startswith("keras.") and type(layer).__name__.startswith(_NOISES)


def _as_in_inference(layer: Any) -> Any:
    def call(*arguments: Any, **named: Any) -> Any:
        return type(layer).call(layer, *arguments, **named | {"training": False})

    return call


class Dropouts:
    """A function that was traced before a switch keeps the rates that it was traced with."""

    def __init__(self, model: Any) -> None:
        layers = list(model._flatten_layers())
        self._rates = [
            (layer, name, getattr(layer, name))
            for layer in layers
            if not isinstance(layer, _ATTENTIONS)
            for name in _rate_names(layer)
        ]
        self._noises = [(layer, _as_in_inference(layer)) for layer in filter(_is_noise, layers)]

    def __bool__(self) -> bool:
        return bool(self._rates or self._noises)

    def switch(self, on: bool) -> None:
        for layer, name, rate in self._rates:
            setattr(layer, name, rate if on else 0.0)
        for layer, call in self._noises:
            if on:
                vars(layer).pop("call", None)
            else:
                vars(layer)["call"] = call

    @property
    def highest(self) -> float:
        """The highest rate that applies now."""
        return float(max((getattr(layer, name) for layer, name, _ in self._rates), default=0))
