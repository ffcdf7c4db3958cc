"""Run in a framework's environment: `python -m tests.optimizer_steps VARIANT`.

Takes four steps with each optimiser, and prints their errors against the reference's formulas.
"""

import json
import sys

import numpy as np

from workloads.harness.optimizer import Optimizer
from workloads.reference import updates

NAMES = ("sgd", "momentum", "adam", "adamw", "lamb")
RANDOM = np.random.default_rng(0)
WEIGHTS = [RANDOM.standard_normal(shape, np.float32) for shape in [(5, 3), (7,), (2, 3, 2, 2)]]
WEIGHTS.append(np.zeros((3, 3), np.float32))
# The last tensor's gradients are as small as epsilon, which shows where that is added.
SCALES = (1, 1, 0.01, 1e-7)
GRADIENTS = [
    [s * RANDOM.standard_normal(w.shape, np.float32) for w, s in zip(WEIGHTS, SCALES, strict=True)]
    for _ in range(4)
]


def in_pytorch(chosen, fused):
    import torch

    from workloads.pytorch import optimizers

    weights = [torch.nn.Parameter(torch.tensor(values)) for values in WEIGHTS]
    optimizer = optimizers.make(chosen, weights, fused)
    # The second round shows that a reset leaves nothing of the first.
    for _ in range(2):
        optimizers.reset(optimizer)
        for weight, values in zip(weights, WEIGHTS, strict=True):
            weight.data.copy_(torch.tensor(values))
        for gradients in GRADIENTS:
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.grad = torch.tensor(gradient)
            optimizer.step()
    return [weight.detach().numpy() for weight in weights]


def in_tensorflow(chosen, xla):
    import keras
    import tensorflow as tf

    from workloads.tensorflow import optimizers
    from workloads.tensorflow.held import Held

    variables = [keras.Variable(values) for values in WEIGHTS]
    optimizer = optimizers.make(chosen, [Held(v, tuple(v.shape), ()) for v in variables])
    optimizer.build(variables)
    apply = tf.function(lambda g: optimizer.apply(g, variables), jit_compile=xla, autograph=False)
    for gradients in GRADIENTS:
        apply([tf.constant(gradient) for gradient in gradients])
    return [variable.numpy() for variable in variables]


def largest_error(chosen, found):
    errors = []
    for index, initial in enumerate(WEIGHTS):
        exact, earlier = initial.astype(np.float64), []
        for gradients in GRADIENTS:
            updates.step(chosen, exact, gradients[index].astype(np.float64), earlier)
        errors.append(np.linalg.norm(found[index] - exact) / np.linalg.norm(exact - initial))
    return max(errors)


if __name__ == "__main__":
    steps = {"pytorch": in_pytorch, "tensorflow": in_tensorflow}[sys.argv[1]]
    choices = [Optimizer(name, learning_rate=0.1, weight_decay=0.3) for name in NAMES]
    errors = {
        own.name: {
            other.name: max(largest_error(other, found) for found in both) for other in choices
        }
        for own in choices
        for both in [[steps(own, fast) for fast in (False, True)]]
    }
    print(json.dumps(errors))
