"""Guesses at the arithmetic and the memory of a built-in network, and ways to make it fit."""

import math
from collections.abc import Iterator

from orchestrator.domain.catalog import Model
from orchestrator.domain.task import Demand
from orchestrator.domain.work import Case

_FRAMEWORK_BYTES = 1.5e9
# Allocators and compilers take more than the tensors that are alive at one time.
_USUAL_OVER_LEAST = 1.3
# The most work that one pass of the float64 reference may take.
_REFERENCE_FLOP = 70e9
_FEWEST_ROWS, _MOST_ROWS = 2, 128


def _scale(model: Model, case: Case) -> float:
    """The size of one sample in this case, relative to the model's default input size."""
    if model.image_size and case.image_size:
        sides, default_sides = model.sides_at(case.image_size), model.sides_at(model.image_size)
        return math.prod(sides) / math.prod(default_sides)
    return (case.sequence_length or 1) / (model.sequence_length or 1)


def _demand(
    model: Model, case: Case, passes: int, sample_mb: float, state_copies: int, holds: str
) -> Demand:
    cost, scale = model.cost, _scale(model, case)
    # A worker always loads the weights in fp32. Of a table, a pass touches only a few rows.
    weights, dense = 4 * cost.parameters, 4 * (cost.parameters - cost.table_parameters)
    activations = case.batch * sample_mb * 1e6 * scale
    if case.precision in ("bf16", "fp16", "int8"):
        activations /= 2
    least = weights + state_copies * dense + activations
    sample_flop = passes * cost.gflop * 1e9 * scale
    return Demand(
        sample_flop=sample_flop,
        read_bytes=0,
        weights_bytes=weights,
        least_bytes=least,
        least_holds=holds,
        usual_bytes=_FRAMEWORK_BYTES + _USUAL_OVER_LEAST * least + 2 * dense,
        checkpoint_bytes=0,
        reference_rows=min(_MOST_ROWS, max(_FEWEST_ROWS, int(_REFERENCE_FLOP / sample_flop))),
    )


def of_forward_pass(model: Model, case: Case) -> Demand:
    return _demand(model, case, 1, model.cost.forward_mb, 0, "its weights and activations")


def of_step(model: Model, case: Case, optimizer_copies: int) -> Demand:
    """`optimizer_copies` is the number of values that the optimiser keeps for each weight."""
    holds = "its weights, gradients and activations"
    return _demand(model, case, 3, model.cost.activations_mb, 1 + optimizer_copies, holds)


def _halves(size: int, least: int = 1) -> list[int]:
    """The powers of two below `size` and from `least`, from the largest."""
    powers = (2**power for power in reversed(range((size - 1).bit_length())))
    return [power for power in powers if power >= least]


def smaller_cases(model: Model, case: Case) -> Iterator[list[tuple[str, Case]]]:
    """For each option that makes the case smaller, its lower values, from the largest."""
    yield [(f"--batch {batch}", case.but(batch=batch)) for batch in _halves(case.batch)]
    sides = _halves(case.image_size or 1, max(model.smallest, model.side_multiple))
    yield [(f"--image-size {side}", case.but(image_size=side)) for side in sides]
    lengths = _halves(case.sequence_length or 1, 16)
    yield [(f"--sequence-length {n}", case.but(sequence_length=n)) for n in lengths]
