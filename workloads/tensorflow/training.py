"""A step of training in TensorFlow: forward, loss, backward and the optimiser."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from workloads.harness import training
from workloads.harness.adapter import Job, ReadBack
from workloads.harness.objective import Objective
from workloads.harness.optimizer import Optimizer
from workloads.harness.tensors import Array, Tensors
from workloads.tensorflow import optimizers, user_training
from workloads.tensorflow.adapter import Resident
from workloads.tensorflow.dropout import Dropouts
from workloads.tensorflow.held import Held

# A Keras model, its variables by their names in the fixture, and its loss for a batch.
_Trainee = tuple[Any, dict[str, Held], Callable[[dict[str, Any]], Any]]


class TensorFlowTrainer(Resident):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        model, held, self._loss_of = self._built_in() if job.definition else self._users_model()
        self._held = {name: one for name, one in held.items() if one.variable.trainable}
        # The steps of a user's model may change its other weights too, and then read them.
        self._restored = self._held if job.definition else held
        self._optimiser = optimizers.make(Optimizer.read(), list(self._held.values()))
        self._variables = [held.variable for held in self._held.values()]
        if job.precision == "fp16":
            self._optimiser = keras.optimizers.LossScaleOptimizer(
                self._optimiser, Optimizer.read().loss_scale, training.LOSS_SCALE_STEPS
            )
        self._optimiser.build(self._variables)
        # The optimiser's scalars, such as its learning rate, which `restart` must restore. Its only
        # other variables are the velocities or moments, which start at zero.
        self._constants = [(v, v.numpy()) for v in self._optimiser.variables if not v.ndim]
        self._dropouts = Dropouts(model)
        # A traced function has the dropout rates built in, so there is one with dropout and one
        # without.
        self._functions = {
            on: self._traced(lambda given: self._step(given)) for on in (True, False)
        }
        self._use(self._step, self._functions[True])

    def _built_in(self) -> _Trainee:
        model = self._keras_model()

        def loss_of(inputs: dict[str, Any]) -> Any:
            outputs = model({name: inputs[name] for name in model.input}, training=True)
            return self._definition.loss(outputs, inputs)

        return model, model.held, loss_of

    def _users_model(self) -> _Trainee:
        model, objective = self._definition.loaded(self._job), Objective.read()
        held = user_training.held(model, objective)
        return model.owner, held, partial(user_training.loss_of, model, objective)

    def _step(self, inputs: dict[str, Any]) -> dict[str, Any]:
        with tf.GradientTape() as tape:
            loss = self._loss_of(inputs)
            scaled = self._optimiser.scale_loss(loss)
        self._optimiser.apply(tape.gradient(scaled, self._variables), self._variables)
        return {"loss": loss}

    def loss(self) -> float:
        return float(self._latest["loss"])

    def weights(self) -> Iterator[tuple[str, Array]]:
        return ((name, held.numpy()) for name, held in self._held.items())

    def restart(self, weights: Tensors, dropout: bool) -> None:
        for name, held in self._restored.items():
            held.assign(weights[name])
        for variable in self._optimiser.variables:
            variable.assign(tf.zeros(variable.shape, variable.dtype))
        for variable, value in self._constants:
            variable.assign(value)
        self._dropouts.switch(dropout)
        self._function = self._functions[dropout or not self._dropouts]
        self._call = self._function if self._settings.graph else self._step

    def read_back(self) -> ReadBack:
        return replace(super().read_back(), dropout=self._dropouts.highest)
