"""Each optimiser's update, written out as a sum over the gradients so far.

The frameworks keep running averages instead, so the two share no formula. Over the two steps that
are checked, this also takes less memory.
"""

import numpy as np

from workloads.harness.optimizer import BETAS, Optimizer, is_matrix
from workloads.harness.tensors import Array


def _discounted_sum(terms: list[Array], rate: float) -> Array:
    """The latest term counts fully, and each earlier one `rate` times as much as the next."""
    return np.asarray(sum(rate**age * term for age, term in enumerate(reversed(terms))))


def _moment(terms: list[Array], beta: float) -> Array:
    """Adam's estimate, with its bias corrected, is a weighted mean."""
    return _discounted_sum(terms, beta) / sum(beta**age for age in range(len(terms)))


def _norm(values: Array) -> float:
    flat = values.ravel()
    return float(np.sqrt(np.einsum("i,i", flat, flat, dtype=np.float64)))


def step(optimizer: Optimizer, weight: Array, gradient: Array, earlier: list[Array]) -> None:
    """Updates `weight` in place, and adds the gradient to the `earlier` ones."""
    decay = optimizer.weight_decay if is_matrix(weight.shape) else 0
    is_decoupled = optimizer.name in ("adamw", "lamb")
    earlier.append(gradient + decay * weight if decay and not is_decoupled else gradient)
    if optimizer.name in ("sgd", "momentum"):
        direction = _discounted_sum(earlier, optimizer.momentum)
    else:
        spread = np.sqrt(_moment([np.square(term) for term in earlier], BETAS[1]))
        direction = _moment(earlier, BETAS[0]) / (spread + optimizer.epsilon)
    if is_decoupled:
        direction += decay * weight
    if optimizer.name == "lamb" and is_matrix(weight.shape) and weight.any() and direction.any():
        direction *= _norm(weight) / _norm(direction)
    weight -= optimizer.learning_rate * direction
