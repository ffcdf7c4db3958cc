"""Compiling a model for the CPU, and what the compiled model says of itself."""

import math
from collections import Counter
from typing import Any

import openvino as ov

from workloads.harness.adapter import Job, UnsupportedError

# Left alone, OpenVINO runs bf16 wherever the processor has it.
_TYPES = {"bf16": "bf16", "fp16": "f16"}
_PRECISIONS = {"f32": "fp32", "bf16": "bf16", "f16": "fp16", "u8": "int8", "i8": "int8"}
# This is about 500 images of 224x224 in ResNet-50, whose activations take gigabytes.
_MOST_FLOP_IN_FLIGHT = 4e12


def _hint(precision: str) -> str:
    """Asked for fp16 on a processor without it, OpenVINO would take the coarser bf16."""
    capabilities = ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return _TYPES.get(precision, "f32") if precision != "fp16" or "FP16" in capabilities else "f32"


def properties_of(job: Job) -> dict[str, str]:
    streams = {"NUM_STREAMS": str(job.threads)} if job.settings.get("stream_per_thread") else {}
    return {
        "INFERENCE_PRECISION_HINT": _hint(job.precision),
        "INFERENCE_NUM_THREADS": str(job.threads),
        # By default it rounds the activations to 8 bits wherever a file's weights are in 8.
        **({} if job.precision == "int8" else {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}),
        **job.settings.get("properties", {}),
        **streams,
    }


def compiled(model: Any, job: Job, **properties: str) -> ov.CompiledModel:
    if job.settings.get("stream_per_thread") and job.threads * job.flop > _MOST_FLOP_IN_FLIGHT:
        raise UnsupportedError("a whole batch for each thread is too much at once; lower --batch")
    return ov.Core().compile_model(model, "CPU", properties_of(job) | properties)


def _flop(node: ov.Node, kind: str) -> int:
    if any(port.get_partial_shape().is_dynamic for port in (*node.inputs(), *node.outputs())):
        return 0
    x, weights = (list(port.get_shape()) for port in node.inputs()[:2])
    result = list(node.output(0).get_shape())
    if kind == "Convolution":
        return int(2 * math.prod(result) * math.prod(weights) // result[1])
    if kind == "RNNSeq":
        # The weights of the input and of the state come before the biases, which are last.
        matrices = sum(math.prod(port.get_shape()) for port in node.inputs()[-3:-1])
        return int(2 * math.prod(x[:-1]) * matrices)
    if kind == "Deconvolution":
        return int(2 * math.prod(x) * math.prod(weights) // x[1])
    return int(2 * math.prod(result) * x[-1])


def _fused_int8_flop(node: ov.Node) -> int:
    """Small dense layers are fused into one kernel, which shows only their 8-bit weights."""
    if any(port.get_partial_shape().is_dynamic for port in node.inputs()):
        return 0
    x, *others = node.input_values()
    weights = sum(
        math.prod(port.get_shape())
        for port in others
        if port.get_element_type() == ov.Type.i8
        and len(port.get_shape()) == 2
        and port.get_node().get_rt_info()["layerType"].astype(str) == "Const"
    )
    return int(2 * math.prod(list(x.get_shape())[:-1]) * weights)


def flop_by_precision(model: ov.CompiledModel) -> Counter[str]:
    """The FLOPs of the matrix multiplications and convolutions in the graph that really runs."""
    totals: Counter[str] = Counter()
    for node in model.get_runtime_model().get_ordered_ops():
        kind, ran_in = (
            node.get_rt_info()[k].astype(str) for k in ("layerType", "runtimePrecision")
        )
        if kind in ("Convolution", "Deconvolution", "FullyConnected", "MatMul", "RNNSeq"):
            # It names the type of the weights even where they are only stored in it.
            if (activations := node.input(0).get_element_type()).is_real():
                ran_in = ran_in if ran_in.startswith(("f", "bf")) else activations.get_type_name()
            totals[_PRECISIONS.get(ran_in, ran_in)] += _flop(node, kind)
        elif kind == "Subgraph" and (fused := _fused_int8_flop(node)):
            totals["int8"] += fused
    return totals


def precision(model: ov.CompiledModel, flop: Counter[str]) -> str:
    """The precision in which most of the FLOPs run."""
    hint = model.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    return flop.most_common(1)[0][0] if flop.total() else str(_PRECISIONS.get(hint, hint))
