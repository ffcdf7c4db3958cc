"""Rough guesses at what a case takes, from its model's manifest. No measured figure uses them."""

from orchestrator.domain.catalog import Model
from orchestrator.domain.host import Host
from orchestrator.domain.work import Case

_FRAMEWORK_BYTES = 1.5e9
# Of the float64 reference, for each of its passes.
_REFERENCE_FLOP = 70e9
_FEWEST_ROWS, _MOST_ROWS, _ROWS_OF_UNKNOWN_COST = 2, 128, 8


def _scale(model: Model, case: Case) -> float:
    """A sample's size over that of the model's default one."""
    if model.image_size and case.image_size:
        return (case.image_size / model.image_size) ** 2
    return (case.sequence_length or 1) / (model.sequence_length or 1)


def flop_per_sample(model: Model, case: Case) -> float:
    if case.task == "matmul":
        return 2.0 * (case.size or 0) ** 3
    passes = {"inference": 1, "training": 3}.get(case.task, 0)
    return passes * model.cost.gflop * 1e9 * _scale(model, case)


def input_bytes(case: Case) -> int:
    if case.size:
        return 8 * case.size**2 if case.task == "matmul" else case.size
    return case.batch * (12 * (case.image_size or 0) ** 2 + 32 * (case.sequence_length or 0))


def weights_bytes(model: Model, case: Case) -> int:
    return 0 if case.task == "loader" else 4 * model.cost.parameters


def _activations_bytes(model: Model, case: Case) -> float:
    # Training keeps every layer's for the backward pass.
    kept = {"inference": 0.3, "training": 1}.get(case.task, 0)
    return kept * case.batch * model.cost.activations_mb * 1e6 * _scale(model, case)


def memory_bytes(model: Model, case: Case) -> float:
    """Of one worker, generously: compilers and converters hold the weights several times over."""
    copies = (6 if case.task == "training" else 5) * weights_bytes(model, case)
    return _FRAMEWORK_BYTES + copies + _activations_bytes(model, case) + 4 * input_bytes(case)


def room_bytes(case: Case, host: Host) -> int | None:
    if case.device_kind == "cpu":
        return host.memory_bytes
    return gpu.memory_bytes if (gpu := host.gpu(case)) else None


def too_large(model: Model, case: Case, host: Host) -> str | None:
    """Why a case cannot fit, where that is beyond doubt."""
    inputs, room = input_bytes(case), room_bytes(case, host)
    # The fixture maker holds an input a few times over.
    if 3 * inputs > host.memory_bytes:
        return (
            f"{case} is {inputs / 1e9:.0f} GB of input alone, and this host has "
            f"{host.memory_bytes / 1e9:.0f} GB of memory"
        )
    share = 0.2 if case.task == "training" else 0.05
    least = weights_bytes(model, case) / 4 + share * _activations_bytes(model, case)
    if room and least > room:
        return f"{case} needs over {least / 1e9:.0f} GB, and the device has {room / 1e9:.0f} GB"
    return None


def affordable_rows(model: Model, case: Case) -> int:
    """How many of a batch's rows the reference can compute in seconds."""
    if not (flop := flop_per_sample(model, case)):
        return _ROWS_OF_UNKNOWN_COST
    return min(_MOST_ROWS, max(_FEWEST_ROWS, int(_REFERENCE_FLOP / flop)))


def reference_rows(model: Model, case: Case) -> list[int]:
    """Spread evenly, with the first row and the last. Empty where the work has no batch."""
    count = 0 if case.size else min(case.batch, affordable_rows(model, case))
    # Batch norm trains chaotically on three values.
    count -= case.task == "training" and count == 3
    return [index * (case.batch - 1) // max(1, count - 1) for index in range(count)]
