"""Guesses at the arithmetic and the memory that a case of generation takes."""

from collections.abc import Iterator

from orchestrator.domain.catalog import Model
from orchestrator.domain.generator_shape import GeneratorShape
from orchestrator.domain.task import Demand
from orchestrator.domain.work import Case

# The scales of quantised weights are left out, so that no case is refused that might fit.
WEIGHT_BYTES = {"fp32": 4, "fp32-strict": 4, "bf16": 2, "fp16": 2, "int8": 1, "int4": 0.5}
# Built-in models are stored in bf16.
_SEEDED_BYTES = 2
_ENGINE_BYTES = 1.5e9
# While it loads, an engine holds some weights twice.
_LOADING_FACTOR = 1.2
# About how many vectors of the model's width one layer holds at once, for each token of a prompt.
_ACTIVATION_VECTORS = 12
# The most work that the reference may spend on one pass over all its rows.
_REFERENCE_FLOP = 3e12
_FEWEST_ROWS, _MOST_ROWS = 2, 8


def _layers(shape: GeneratorShape, case: Case) -> int:
    return int(case.value_of("layers") or shape.layers)


def parameters(model: Model, case: Case) -> int:
    """The parameters of the uncut `model` that remain in this case."""
    shape = GeneratorShape.of(model)
    if not case.value_of("layers"):
        return model.cost.parameters
    in_layers = model.cost.parameters - shape.table_parameters
    return shape.table_parameters + in_layers * _layers(shape, case) // shape.layers


def _cache_bytes(shape: GeneratorShape, case: Case) -> int:
    """An encoder-decoder model caches the prompt too, for its cross-attention."""
    tokens = case.value_of("prompt_tokens") + case.value_of("new_tokens")
    values = case.batch * case.value_of("beams") * tokens * _layers(shape, case) * shape.cache_width
    return int(values * max(2, WEIGHT_BYTES.get(case.precision, 4)))


def of_case(model: Model, case: Case) -> Demand:
    shape, count = GeneratorShape.of(model), parameters(model, case)
    prompt, new, beams = map(case.value_of, ("prompt_tokens", "new_tokens", "beams"))
    weights, cache = count * WEIGHT_BYTES.get(case.precision, 4), _cache_bytes(shape, case)
    activations = 4 * _ACTIVATION_VECTORS * shape.width * prompt * case.batch * beams
    # An engine may load 16-bit weights before it quantises them.
    loaded = _LOADING_FACTOR * max(weights, 2 * count)
    row_flop = 2 * count * (prompt + new)
    affordable_rows = int(_REFERENCE_FLOP / max(1, row_flop))
    return Demand(
        sample_flop=2 * count * (prompt + beams * new),
        read_bytes=new * (weights + cache),
        weights_bytes=weights,
        least_bytes=weights + cache,
        least_holds="its weights and key-value cache",
        usual_bytes=_ENGINE_BYTES + loaded + 2 * cache + activations,
        checkpoint_bytes=0 if model.format else _SEEDED_BYTES * count,
        reference_rows=min(_MOST_ROWS, max(_FEWEST_ROWS, affordable_rows)),
    )


def _with(case: Case, name: str, value: int) -> Case:
    return case.but(parameters=dict(case.parameters) | {name: value})


def _halves(size: int) -> list[int]:
    """The powers of two below `size`, from the largest."""
    return [2**power for power in reversed(range((size - 1).bit_length()))]


def smaller_cases(model: Model, case: Case) -> Iterator[list[tuple[str, Case]]]:
    """For each option that makes the case smaller, its lower values, from the largest."""
    narrower = (
        precision
        for precision in ("bf16", "int8", "int4")
        if WEIGHT_BYTES[precision] < WEIGHT_BYTES.get(case.precision, 4)
    )
    yield [(f"--precision {precision}", case.but(precision=precision)) for precision in narrower]
    yield [(f"--batch {batch}", case.but(batch=batch)) for batch in _halves(case.batch)]
    sizes = {name: case.value_of(name) for name in ("beams", "prompt_tokens", "new_tokens")}
    if not model.format:
        sizes["layers"] = _layers(GeneratorShape.of(model), case)
    for name, size in sizes.items():
        lower = (value for value in _halves(size) if value > 1 or name != "new_tokens")
        yield [(f"--{name.replace('_', '-')} {value}", _with(case, name, value)) for value in lower]
