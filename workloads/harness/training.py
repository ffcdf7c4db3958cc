"""The optimiser that every contender trains with, and the first steps that are checked."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from workloads.harness.adapter import Adapter, Job
from workloads.harness.tensors import Array, Tensors

# SGD with momentum, since the libraries' Adams differ in where they add epsilon.
LEARNING_RATE = 1e-3
MOMENTUM = 0.9
# For fp16. The libraries' own start so high that they skip their first steps.
LOSS_SCALE = 1024.0
LOSS_SCALE_STEPS = 2000
_SAMPLES = 32


class Trainer(Adapter, Protocol):
    """Its `forward` is a whole step, with dropout on."""

    def loss(self) -> float:
        """Of the latest step."""

    def weights(self) -> Iterable[tuple[str, Array]]:
        """Those that are trained, in the fixture's names and shapes."""

    def restart(self, weights: Tensors, dropout: bool) -> None:
        """From these weights, with no momentum and the first loss scale."""


def digest(update: Array) -> Array:
    """A tensor's norm, then values spread over it, scaled to about that norm."""
    flat = update.ravel()
    places = np.arange(_SAMPLES) * (flat.size - 1) // (_SAMPLES - 1)
    norm = np.sqrt(np.einsum("i,i", flat, flat, dtype=np.float64))
    return np.array([norm, *flat[places] * (flat.size / _SAMPLES) ** 0.5])


def trial(trainer: Trainer, job: Job) -> Tensors:
    """What the timed steps have left, then a step on each input from the start, without dropout."""
    initial = job.weights()

    def updates() -> Tensors:
        return {name: digest(now - initial[name]) for name, now in trainer.weights()}

    timed, losses = [trainer.loss(), sum(each[0] for each in updates().values())], []
    trainer.restart(initial, dropout=False)
    for which in "ab":
        trainer.load(job.inputs(which))
        trainer.forward()
        trainer.synchronize()
        losses.append(trainer.loss())
    found = updates() | {"losses": np.array(losses), "timed": np.array(timed)}
    trainer.restart(initial, dropout=True)
    trainer.load(job.inputs("a"))
    return found
