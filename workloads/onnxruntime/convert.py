"""Prepares the model for ONNX Runtime, with its own tools for fp16 and int8."""

import sys
import tempfile
from pathlib import Path

import onnx
from onnxruntime import quantization

from workloads.harness import program, recipe
from workloads.harness.adapter import Job
from workloads.harness.tensors import Tensors
from workloads.interchange import architecture, graphs, long_norms, opsets, tables, trim
from workloads.probe.processor import int8_saturates


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, job: Job) -> None:
        self._left = iter(job.calibration())

    def get_next(self) -> Tensors | None:
        return next(self._left, None)


def _quantise(model: onnx.ModelProto, job: Job, target: Path) -> str:
    """Follows ONNX Runtime's guide: static for convolutional networks, and otherwise dynamic.

    Returns the recipe in words.
    """
    common = {
        "per_channel": True,
        "reduce_range": int8_saturates(),
        "weight_type": quantization.QuantType.QInt8,
    }
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        source, fused = Path(scratch, "source.onnx"), Path(scratch, "fused.onnx")
        # Saved as one file, because the next step would lose weights that are stored beside it.
        onnx.save(opsets.upgraded(model), source)
        quantization.quant_pre_process(source, fused, skip_symbolic_shape=True)
        if not architecture.is_convolutional(model, job.flop):
            # It turns each Gemm into a MatMul first. Its dynamic convolution is slower than fp32's.
            quantization.quantize_dynamic(fused, target, ["MatMul", "LSTM"], **common)
            return "dynamic, by quantize_dynamic, with weights per channel"
        # In a transformer, masks and softmax do not survive eight bits.
        operators = ["Conv", "MatMul", "Gemm"] if architecture.has_attention(model) else None
        quantization.quantize_static(
            fused,
            target,
            _Batches(job),
            op_types_to_quantize=operators,
            activation_type=quantization.QuantType.QUInt8,
            **common,
        )
        return "static, by quantize_static, with weights per channel"


def _convert(job: Job, out: Path) -> None:
    model = trim.loaded(job, out)
    target, set_aside = out / "model.onnx", tables.names(job.onnx)
    if long_norms.are_split_for(job):
        long_norms.split(model, by_pooling=False)
    if fixed_precision := graphs.fixed_precision(model):
        if fixed_precision == "int8":
            recipe.note(out, recipe.OF_THE_FILE)
    elif job.precision == "int8":
        recipe.note(out, _quantise(model, job, target))
        if not set_aside:
            return
        model = onnx.load(target)
    elif job.precision == "fp16":
        from onnxruntime.transformers.float16 import convert_float_to_float16

        ends = {value.name for value in (*model.graph.input, *model.graph.output)}
        model = convert_float_to_float16(model, keep_io_types=list(ends - set_aside))
    tables.restore(model, job.onnx, target)
    graphs.save(model, target)


if __name__ == "__main__":
    sys.exit(program.convert(_convert))
