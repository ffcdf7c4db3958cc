"""A fixture for training: the first steps' losses and weight updates.

A batch repeats a few rows. With each row weighted by how often it stands there, those few give the
whole batch's statistics, loss and gradient, so the reference costs the same at any batch.
"""

import math
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from workloads.harness import tensors, training
from workloads.harness.tensors import Array, Tensors
from workloads.reference.arithmetic import EMULATED, EXACT, Arithmetic
from workloads.reference.subject import Request, Subject

# A tensor is checked only if emulation reproduces the norm of its update to within this share. That
# leaves out gradients that are zero except for rounding, such as that of a key's bias.
_CHECKABLE_WITHIN = 0.15


class Trainable(Subject, Protocol):
    weights: Tensors
    dropout: float
    # The names of the tensors whose gradients are stable enough to be checked.
    steady: set[str]

    def examples(self, which: str, count: int) -> Tensors:
        """Returns `count` input rows, with their labels."""

    def loss(
        self, weights: dict[str, Any], inputs: Tensors, shares: torch.Tensor, arithmetic: Arithmetic
    ) -> torch.Tensor: ...


def _trained(
    subject: Trainable, batches: list[Tensors], shares: Array, arithmetic: Arithmetic
) -> Tensors:
    dtype = torch.float64 if arithmetic is EXACT else torch.float32
    scale = training.LOSS_SCALE if arithmetic.stored == "fp16" else 1
    weights = {name: torch.tensor(values, dtype=dtype) for name, values in subject.weights.items()}
    trained = {n: weight.requires_grad_() for n, weight in weights.items() if ".running_" not in n}
    losses = []
    for batch in batches:
        with torch.enable_grad():
            loss = subject.loss(weights, batch, torch.tensor(shares, dtype=dtype), arithmetic)
            (loss * scale).backward()
        losses.append(loss.item())
        # The next gradient is added to what is left, so `grad` holds the velocity.
        for weight in trained.values():
            weight.sub_(weight.grad, alpha=training.LEARNING_RATE / scale)
            weight.grad *= training.MOMENTUM
    return {"losses": np.array(losses)} | {
        name: training.digest(weight.detach().numpy() - subject.weights[name])
        for name, weight in trained.items()
    }


def _error(values: Array, exact: Array) -> float:
    return float(np.linalg.norm(values - exact) / np.linalg.norm(exact))


def _update_error(updates: Tensors, exact: Tensors, names: list[str]) -> float:
    """The root mean square over the named tensors, or 1 if there are none."""
    errors = [_error(updates[name], exact[name]) for name in names] or [1]
    return float(np.sqrt(np.mean(np.square(errors))))


def make(request: Request, subject: Trainable, out: Path) -> dict[str, Any]:
    count = len(request.rows)
    # The rows are repeated in blocks, so that a worker that leaves out part of the batch is caught.
    rows = np.arange(request.batch) * count // request.batch
    batches, shares = [subject.examples(n, count) for n in "ab"], np.bincount(rows) / request.batch
    for which, batch in zip("ab", batches, strict=True):
        whole = {name: values[rows] for name, values in batch.items()}
        tensors.write(out / f"shared/inputs-{which}.safetensors", whole)
    exact = _trained(subject, batches, shares, EXACT)
    emulated = _trained(subject, batches, shares, EMULATED[request.arithmetic])
    checkable = [
        name
        for name, (norm, *_) in exact.items()
        if name in subject.steady and abs(emulated[name][0] - norm) < _CHECKABLE_WITHIN * norm
    ]
    tensors.write(out / "reference-a.safetensors", {n: exact[n] for n in ("losses", *checkable)})
    loss_error = _error(emulated["losses"], exact["losses"])
    bf16_update_error = None
    if request.arithmetic == "tf32":
        # With bf16 for the operands alone, which is the most precise way to use it.
        in_bf16 = _trained(subject, batches, shares, EMULATED["bf32"])
        bf16_update_error = _update_error(in_bf16, exact, checkable)
    one = {name: values[:1] for name, values in batches[0].items()}
    return {
        "rows": [],
        "errors": {request.arithmetic: loss_error} if math.isfinite(loss_error) else {},
        # A worker that never updated its weights would have a relative error of 1.
        "fault_error": 1,
        "other_input_error": 1,
        # The backward pass has two matrix multiplications for each one of the forward pass.
        "flop_per_sample": 3 * subject.flop(one),
        "reference": subject.about,
        "training": {
            "tensors": len(exact) - 1,
            "checked": len(checkable),
            "update_error": _update_error(emulated, exact, checkable),
            "bf16_update_error": bf16_update_error,
            "dropout": subject.dropout,
        },
    }
