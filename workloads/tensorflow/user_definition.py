"""The user's model, with the functions that a built-in model's module in models/ has."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from workloads.harness.adapter import Job, UnsupportedError
from workloads.harness.tensors import Tensors
from workloads.tensorflow import user_models


def arrange(inputs: Tensors) -> Tensors:
    """The fixture's inputs are already in the model's own layout."""
    return inputs


def loaded(job: Job) -> user_models.UserModel:
    policy = user_models.policy_for(job.precision)
    return user_models.load(user_models.loading_of_fixture(), policy)


def layers(job: Job) -> Any:
    """The model as it was saved, with its variables."""
    if not (job.settings.get("graph") or user_models.loading_of_fixture().keras_file):
        raise UnsupportedError(
            "a SavedModel is a graph, and cannot run eagerly; use the path graph"
        )
    model = loaded(job)
    return lambda inputs, training: model(inputs)


def folded(job: Job, dtype: Any) -> Any:
    """A function to trace, in which the weights are constants that TensorFlow can fold."""
    specs = user_models.specs_of(job.inputs("a"))
    model = loaded(job)
    try:
        graph = user_models.frozen(model, specs)
    except (ValueError, tf.errors.InvalidArgumentError) as error:
        raise UnsupportedError(
            f"TensorFlow cannot turn this model's variables into constants ({error}); use the "
            "path graph"
        ) from error

    def run(inputs: Mapping[str, Any]) -> dict[str, Any]:
        outputs = graph(*(inputs[name] for name in specs))
        return {f"output_{index}": output for index, output in enumerate(outputs)}

    return run
