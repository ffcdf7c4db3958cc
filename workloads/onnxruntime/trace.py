"""What ONNX Runtime's profiler shows: each operator that ran, where, and on which types."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads.interchange.work import UNCOUNTED

_TYPES = {"float": "fp32", "float16": "fp16", "bfloat16": "bf16"}
_CONVOLUTIONS = ("Conv", "FusedConv", "NhwcConv", "NhwcFusedConv", "ConvTranspose")
_MATRIX_MULTIPLICATIONS = ("MatMul", "FusedMatMul", "Gemm", "FusedGemm")
_IN_INT8 = (
    "QLinearConv",
    "QLinearMatMul",
    "QGemm",
    "MatMulInteger",
    "ConvInteger",
    "DynamicQuantizeMatMul",
    "DynamicQuantizeLSTM",
    "QAttention",
)
_UNCOUNTED = (*UNCOUNTED, "MultiHeadAttention")


@dataclass(frozen=True)
class Step:
    operator: str
    provider: str
    seconds: float
    dtype: str
    # Set only for a floating-point matrix multiplication or convolution.
    flop: int | None


def _step(event: dict[str, Any]) -> Step:
    about, flop = event["args"], None
    inputs, outputs = (
        [pair for tensor in about.get(f"{side}_type_shape", []) for pair in tensor.items()]
        for side in ("input", "output")
    )
    if about["op_name"] in _CONVOLUTIONS + _MATRIX_MULTIPLICATIONS and inputs and outputs:
        # Weights that were packed beforehand are not listed.
        kernel = inputs[1][1][1:] if inputs[1:] else []
        terms = kernel if about["op_name"] in _CONVOLUTIONS else inputs[0][1][-1:]
        flop = 2 * math.prod(outputs[0][1]) * math.prod(terms)
    dtype = inputs[0][0] if inputs else ""
    return Step(about["op_name"], about["provider"], event["dur"] / 1e6, dtype, flop)


def steps(file: Path) -> list[Step]:
    events = json.loads(file.read_bytes())
    return [_step(event) for event in events if event["name"].endswith("_kernel_time")]


def int8_share(ran: list[Step], flop: float) -> float | None:
    """The share of a pass's FLOPs that ran in int8: all that did not run in floating point.

    Where the FLOPs cannot be counted, it is the share of those operators' time instead.
    """
    in_int8 = [step for step in ran if step.operator.startswith(_IN_INT8)]
    if not in_int8:
        return None
    opaque = [step for step in ran if step.operator in _UNCOUNTED]
    if opaque or not flop:
        int8_s = sum(step.seconds for step in in_int8)
        float_s = sum(step.seconds for step in ran if step.flop or step in opaque)
        return int8_s / (int8_s + float_s) if float_s else 1
    floats = sum(step.flop or 0 for step in ran)
    return max(0, 1 - floats / flop)


def most_work(ran: list[Step]) -> tuple[str, str]:
    """The execution provider and the floating-point precision that did most of the work."""
    work: Counter[tuple[str, str]] = Counter()
    for step in (step for step in ran if step.dtype in _TYPES):
        work[step.provider, _TYPES[step.dtype]] += step.flop or 1
    return work.most_common(1)[0][0] if work else (ran[0].provider, "fp32")
