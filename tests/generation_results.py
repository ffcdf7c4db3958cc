"""Results of text generation with made-up timings, for the tests of what is made of them."""

import random

from checks import made_up
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.generation import Agreement, GenerationReadBack, GenerationReference
from orchestrator.domain.readings import Window
from orchestrator.domain.records import Bandwidth, Peak
from orchestrator.domain.run import ReadBack, Turn
from tests.unit import samples

ENGINES = "pytorch,openvino,onnxruntime"
TEXT = " Paris.\n\nIt lies on the Seine, and has been the capital since the tenth century."
# By contender, the seconds to the first token for 128 tokens in fp32, and those of each later one.
SECONDS = {"pytorch": (0.10, 0.020), "openvino": (0.15, 0.010), "onnxruntime": (0.20, 0.015)}
# By precision: the format, its bits, the top-1 agreement and the KL divergence.
_FORMATS = {
    "fp32": ("F32", 32, 1, 1e-10),
    "int8": ("Q8_0", 8.5, 0.97, 0.002),
    "int4": ("Q4_0", 4.5, 0.8, 0.2),
}
_PARAMETERS = 100_000_000


def _fixture(case):
    model = GenerationReference(
        parameters=_PARAMETERS,
        layers=case.value_of("layers") or 28,
        full_layers=28,
        vocabulary=50_000,
        encoder_decoder=False,
        prompt_flop=2 * _PARAMETERS * case.value_of("prompt_tokens"),
        step_flop=2 * _PARAMETERS,
        cache_values_per_token=10_000,
        steps=[0, 1],
        chose_tokens=True,
        text=TEXT,
    )
    facts = {"weights": "seeded", "dataset": "synthetic", "made_with": "x", "flop_per_sample": 1e9}
    empty = {"sha256": {}, "rows": [], "samples": [], "errors": {}}
    return Fixture(id="f", fault_error=1, other_input_error=1, generation=model, **facts, **empty)


def turn(token_seconds, **changes):
    """`token_seconds` has a list for each pass."""
    seconds = list(map(sum, token_seconds))
    return Turn(depth=1, seconds=seconds, token_seconds=token_seconds, **changes)


def _run(cell, number, seconds, noise, passes):
    case, seeded = cell.case, random.Random(f"{cell.id}{number}{seconds}")
    name, bits, top1, divergence = _FORMATS[case.precision]
    first_s, step_s = (value * (1 + seeded.uniform(-noise, noise)) for value in seconds)
    first_s *= case.batch * case.value_of("prompt_tokens") / 128
    step_s *= (bits / 32) ** 0.5 * (0.9 + 0.1 * case.batch)
    steps = range(case.value_of("new_tokens") - 1)
    times = [
        [first_s, *(step_s * seeded.lognormvariate(0, 5 * noise) for _ in steps)]
        for _ in range(passes)
    ]
    engine = GenerationReadBack(
        weight_format=name,
        bits_per_weight=bits,
        step_weight_bytes=int(_PARAMETERS * bits / 8),
        cache_precision="fp32" if bits == 32 else "fp16",
    )
    seen = {"version": "1.0", "device": "cpu", "precision": case.precision, "threads": 4}
    agreement = Agreement(
        same_tokens=bits == 32,
        first_difference=None if bits == 32 else 4,
        tokens=[5, 6, 7],
        text=TEXT if bits == 32 else " Paris.\n\nThe",
        top1_agreement=top1,
        kl_divergence=divergence,
        perplexity_ratio=1 + divergence,
        positions=256,
    )
    timed = turn(times)
    window = Window(seconds=1, passes=passes, workers=1, cpu_energy_j=50 * sum(timed.seconds))
    run = made_up.run(
        cell.id,
        number,
        [],
        read_back=ReadBack(path="stock", generation=engine, **seen),
        generation=agreement,
        windows=[window],
        peak_host_memory_bytes=int(_PARAMETERS * bits / 8 + 1e9 * seconds[0]),
    )
    run.turns = [timed]
    return run


def generated(seconds=None, noise=0.01, passes=3, rounds=5, **flags):
    """A manifest and its runs. `seconds` takes the place of some of SECONDS."""
    asked = {"task": "generation", "model": "gpt-j-6b", "frameworks": ENGINES, "batch": "1"}
    manifest = samples.manifest(**asked | {"prompt_tokens": "128", "precision": "fp32"} | flags)
    runs = []
    for cell in manifest.plan.cells:
        setup = manifest.setups[cell.id]
        setup.fixture = str(cell.case.parameters)
        manifest.fixtures[setup.fixture] = _fixture(cell.case)
        when = "2026-12-01T09:00:00+00:00"
        setup.peaks = [Peak(library="MKL", kernel="matmul", flop_per_s=4e11, measured=when)]
        setup.bandwidth = Bandwidth(bytes_per_s=5e10, kernel="a sum", buffer_bytes=1, measured=when)
        of_cell = (SECONDS | (seconds or {}))[cell.contender.name]
        runs += [_run(cell, number, of_cell, noise, passes) for number in range(1, rounds + 1)]
    return manifest, runs
