"""Decides how --loss applies to the outputs of a user's model, and seeds their labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workloads.harness.objective import BINARY_CROSS_ENTROPY, CROSS_ENTROPY, Term
from workloads.harness.tensors import Array
from workloads.reference.subject import RefusalError


@dataclass(frozen=True)
class Output:
    """One of the tensors that a model returns in training mode."""

    position: int
    # Where it is in what the model returns, such as output.logits.
    place: str
    values: Array
    # Whether a gradient can flow back from it.
    has_gradient: bool
    # Whether it is known to come from a sigmoid or a softmax. Its values cannot show that, since
    # an untrained model's logits often lie between 0 and 1 too.
    is_probability: bool = False

    def __str__(self) -> str:
        return f"{self.place} of shape {list(self.values.shape)}"


def with_gradients(outputs: Sequence[Output]) -> list[Output]:
    if usable := [output for output in outputs if output.has_gradient and output.values.size]:
        return usable
    raise RefusalError(
        "none of its outputs has a gradient, so it cannot be trained. Return its scores or its "
        "loss, without argmax, detach or no_grad"
    )


def of_own_loss(outputs: Sequence[Output], rows: int) -> list[Term]:
    """The outputs that are the model's loss, or none if it returns no loss."""
    usable = [output for output in outputs if output.has_gradient]
    named = [output for output in usable if re.search(r"\bloss\W*$", output.place)]
    scalars = [output for output in usable if not output.values.ndim]
    by_row = [output for output in usable if len(usable) == 1 and output.values.size in (1, rows)]
    return [Term(output.position) for output in named or scalars or by_row]


def no_own_loss(outputs: Sequence[Output]) -> RefusalError:
    return RefusalError(
        f"--loss output needs a model that returns its loss, and this one returns "
        f"{', '.join(map(str, outputs[:3]))}. Return a scalar, or choose another --loss"
    )


def _sums_to_one(values: Array, axis: int) -> bool:
    return bool(values.min() >= 0 and np.allclose(values.sum(axis), 1, atol=1e-3))


def _class_axis(values: Array, channels_first: bool) -> int:
    """The axis of the model's own softmax or log-softmax, or else the framework's usual one."""
    if not channels_first or values.ndim < 3:
        return -1
    axes = (-1, 1) if values.ndim == 3 else (1, -1)
    probabilities = np.exp(values) if values.max() <= 0 else values
    return next((axis for axis in axes if _sums_to_one(probabilities, axis)), axes[0])


def with_labels(loss: str, output: Output, channels_first: bool) -> Term:
    labels = f"seeded_labels_{output.position}" if output.position else "seeded_labels"
    if loss != CROSS_ENTROPY:
        return Term(output.position, labels, is_probability=output.is_probability)
    values, axis = output.values, _class_axis(output.values, channels_first)
    if values.ndim < 2 or values.shape[axis] < 2:
        other = "binary-cross-entropy or mse" if values.ndim else "output"
        raise RefusalError(
            f"--loss cross-entropy needs scores for two classes or more, and it returns {output}. "
            f"Give --loss {other}"
        )
    return Term(output.position, labels, axis, output.is_probability or _sums_to_one(values, axis))


def seeded_labels(
    loss: str, shape: Sequence[int], class_axis: int, random: np.random.Generator
) -> Array:
    """Labels for an output of this shape."""
    if loss == CROSS_ENTROPY:
        others = list(shape)
        classes = others.pop(class_axis)
        return random.integers(classes, size=others)
    if loss == BINARY_CROSS_ENTROPY:
        return np.asarray(random.integers(2, size=shape), np.float32)
    return np.asarray(random.standard_normal(shape), np.float32)
