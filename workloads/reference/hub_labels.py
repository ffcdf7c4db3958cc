"""Labels for a model of transformers, with which it computes the loss of its own head."""

import inspect
from typing import Any

import numpy as np

from workloads.harness import objective
from workloads.harness.tensors import Array, Tensors
from workloads.reference import loss_terms
from workloads.reference.loss_terms import Output
from workloads.reference.subject import RefusalError

NAME = "labels"
# The label that the library leaves out of a loss.
_IGNORED = -100


def logits_shape(model: Any, outputs: list[Output]) -> tuple[int, ...]:
    """The shape of one row's logits, from which that of its labels follows."""
    logits = [output for output in outputs if output.place == "output.logits"]
    if not (logits and NAME in inspect.signature(model.forward).parameters):
        raise RefusalError(
            f"a {type(model).__name__} takes no labels for its logits, so it has no loss of its "
            "own that Fairlap can use. Give --loss cross-entropy or mse"
        )
    return logits[0].values.shape[1:]


def seeded(
    config: Any, shape: tuple[int, ...], inputs: Tensors, random: np.random.Generator
) -> Array:
    """`shape` is that of the whole batch's logits."""
    problem, loss = getattr(config, "problem_type", None), objective.CROSS_ENTROPY
    if problem == "multi_label_classification":
        loss = objective.BINARY_CROSS_ENTROPY
    elif problem == "regression" or shape[1:] == (1,):
        loss = objective.MSE
    labels = loss_terms.seeded_labels(loss, shape, 1 if len(shape) > 3 else -1, random)
    mask = inputs.get("attention_mask")
    is_by_token = loss == objective.CROSS_ENTROPY and "decoder_input_ids" not in inputs
    if is_by_token and mask is not None and mask.shape == labels.shape:
        labels[mask == 0] = _IGNORED
    return labels
