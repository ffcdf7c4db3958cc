"""A step of training in TensorFlow: forward, loss, backward and the optimiser."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf

from workloads.harness import training
from workloads.harness.adapter import Job, ReadBack
from workloads.harness.optimizer import Optimizer
from workloads.harness.tensors import Array, Tensors
from workloads.tensorflow import optimizers
from workloads.tensorflow.adapter import Resident


class TensorFlowTrainer(Resident):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._model = model = self._keras_model()
        self._held = {name: held for name, held in model.held.items() if held.variable.trainable}
        self._optimiser = optimizers.make(Optimizer.read(), list(self._held.values()))
        self._variables = [held.variable for held in self._held.values()]
        if job.precision == "fp16":
            self._optimiser = keras.optimizers.LossScaleOptimizer(
                self._optimiser, training.LOSS_SCALE, training.LOSS_SCALE_STEPS
            )
        self._optimiser.build(self._variables)
        # The optimiser's scalars, such as its learning rate, which `restart` must restore. Its only
        # other variables are the velocities or moments, which start at zero.
        self._constants = [(v, v.numpy()) for v in self._optimiser.variables if not v.ndim]
        self._rates = [(e, e.rate) for e in model.layers if isinstance(e, keras.layers.Dropout)]
        attentions = [e for e in model.layers if isinstance(e, keras.layers.MultiHeadAttention)]
        self._attention_rates, self._training = [layer.dropout for layer in attentions], True
        # A traced function has the dropout rates built in, so there is one with dropout and one
        # without.
        self._functions = {
            on: self._traced(lambda given: self._step(given)) for on in (True, False)
        }
        self._use(self._step, self._functions[True])

    def _step(self, inputs: dict[str, Any]) -> dict[str, Any]:
        with tf.GradientTape() as tape:
            outputs = self._model(
                {n: inputs[n] for n in self._model.input}, training=self._training
            )
            loss = self._definition.loss(outputs, inputs)
            scaled = self._optimiser.scale_loss(loss)
        self._optimiser.apply(tape.gradient(scaled, self._variables), self._variables)
        return {"loss": loss}

    def loss(self) -> float:
        return float(self._latest["loss"])

    def weights(self) -> Iterator[tuple[str, Array]]:
        return ((name, held.numpy()) for name, held in self._held.items())

    def restart(self, weights: Tensors, dropout: bool) -> None:
        for name, held in self._held.items():
            held.assign(weights[name])
        for variable in self._optimiser.variables:
            variable.assign(tf.zeros(variable.shape, variable.dtype))
        for variable, value in self._constants:
            variable.assign(value)
        for layer, rate in self._rates:
            layer.rate = rate if dropout else 0.0
        # An attention layer's dropout can be switched off only by leaving training mode. That would
        # change batch norm too, but no model has both.
        self._training = dropout or not self._attention_rates
        self._function = self._functions[dropout or not self._rates]
        self._call = self._function if self._settings.graph else self._step

    def read_back(self) -> ReadBack:
        rates = [layer.rate for layer, _ in self._rates]
        if self._training:
            rates += self._attention_rates
        return replace(super().read_back(), dropout=max(rates, default=0))
