"""Prints facts about SSD as JSON. It runs in a framework's Python, for tests/system/test_ssd.py.

Its arguments are the framework's name, and in JSON the `config` of the full and the small model.
"""

import copy
import json
import sys

import numpy as np

from workloads.models.spec import Spec

# The losses of boxes in one image, whose first box is positive, so that three negatives count.
MINING = {
    "clear": [9, 5, 1, 4, 3, 2],
    "nearly tied": [9, 5, 1, 4, 3, 3 - 1e-6],
    "tied the other way": [9, 5, 1, 4, 3 - 1e-6, 3],
    "all zero": [0, 0, 0, 0, 0, 0],
}
IS_NEGATIVE = [[False, True, True, True, True, True]]
# Images with one positive box, with so many that too few negatives are left, and with none.
LABELS = np.array([[1, 0, 0, 0, 0, 0], [2, 1, 0, 1, 0, 2], [0, 0, 0, 0, 0, 0]])
_RANDOM = np.random.default_rng(0)
LOGITS, OFFSETS, TARGETS = (_RANDOM.standard_normal((3, 6, n), np.float32) for n in (3, 4, 4))


def spec_of(config, side, training):
    return Spec("ssd", config, training, 2, [side, side], 0)


def error(found, exact):
    return float((found - exact).detach().norm() / exact.detach().norm().clamp(min=1e-30))


def full_size(config, side):
    import torch

    from workloads.reference import torch_arithmetic

    spec = spec_of(config, side, training=False)
    with torch.device("meta"):
        network, images = spec.module("pytorch").build(spec).eval(), torch.empty(1, 3, side, side)
    return {
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "gflop": torch_arithmetic.flop(lambda: network(images)) / 1e9,
        "shapes": [list(output.shape) for output in network(images)],
    }


def rewrite_errors(config, side, training):
    """Of each output and gradient. It is in float64, so that no ReLU switches by rounding."""
    import torch

    from workloads.reference import module_steps, network_seeding

    spec = spec_of(config, side, training)
    plain = spec.module("pytorch").build(spec).train(training)
    network_seeding.fill(plain, 0)
    rewritten = copy.deepcopy(plain.double())
    rewritten.rewrite()
    drawn = spec.module("examples").draw(spec, 2, np.random.default_rng(0))
    batch, results = module_steps.as_torch(drawn, torch.float64), []
    for network in (rewritten, plain):
        outputs = network(batch["images"])
        results.append(dict(zip(network.outputs, outputs, strict=True)))
        if training:
            network.loss(outputs, batch).backward()
            results[-1] |= {name: weight.grad for name, weight in network.trained.items()}
    return {name: error(results[0][name], exact) for name, exact in results[1].items()}


def pytorch(full, small):
    import torch

    from workloads.models.ssd import loss

    # This makes the rewrite for AVX2 apply on any processor.
    torch.backends.cpu.get_cpu_capability = lambda: "AVX2"

    def mined(values):
        losses = torch.tensor([values], dtype=torch.float32, requires_grad=True)
        is_negative, counts = torch.tensor(IS_NEGATIVE), torch.tensor([3])
        total = loss.hardest_negatives(losses, is_negative, counts, full["tie_width"])
        total.backward()
        return {"sum": total.item(), "gradient": losses.grad[0].tolist()}

    batch = {"labels": torch.from_numpy(LABELS), "target_offsets": torch.from_numpy(TARGETS)}
    outputs = torch.from_numpy(OFFSETS).mT, torch.from_numpy(LOGITS).mT
    return {
        "mined": {name: mined(values) for name, values in MINING.items()},
        "loss": loss.loss(*outputs, batch, full["tie_width"]).item(),
        "full size": {side: full_size(full, side) for side in (257, 300, 599, 600, 1200)},
        "rewrite": [rewrite_errors(small, 257, training) for training in (False, True)],
    }


def tensorflow(full, _):
    import tensorflow as tf

    from workloads.models.ssd import tensorflow_loss as loss

    def mined(values):
        losses = tf.Variable([values], dtype=tf.float32)
        is_negative, counts = tf.constant(IS_NEGATIVE), tf.constant([3])
        with tf.GradientTape() as tape:
            total = loss.hardest_negatives(losses, is_negative, counts, full["tie_width"])
        return {
            "sum": float(total[0]),
            "gradient": tape.gradient(total, losses)[0].numpy().tolist(),
        }

    outputs, batch = {"offsets": OFFSETS, "logits": LOGITS}, {"labels": LABELS}
    batch["target_offsets"] = TARGETS
    return {
        "mined": {name: mined(values) for name, values in MINING.items()},
        "loss": float(loss.loss(spec_of(full, 300, training=True), outputs, batch)),
    }


if __name__ == "__main__":
    facts_of = {"pytorch": pytorch, "tensorflow": tensorflow}[sys.argv[1]]
    print(json.dumps(facts_of(*map(json.loads, sys.argv[2:]))))
