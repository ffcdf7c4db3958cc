"""Prepares the model for ONNX Runtime, with its own tools for fp16 and int8."""

import sys
import tempfile
from pathlib import Path

import onnx
from onnxruntime import quantization

from workloads.harness import program
from workloads.harness.adapter import Job
from workloads.harness.tensors import Tensors
from workloads.interchange import graphs, trim
from workloads.probe.processor import int8_saturates


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, job: Job) -> None:
        self._left = iter(job.calibration())

    def get_next(self) -> Tensors | None:
        return next(self._left, None)


def _quantise(model: onnx.ModelProto, job: Job, target: Path) -> None:
    # In a transformer, masks and softmax do not survive eight bits.
    operators = None if graphs.has_convolutions(model) else ["MatMul", "Gemm"]
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        source, fused = Path(scratch, "source.onnx"), Path(scratch, "fused.onnx")
        # Saved as one file, because the next step would lose weights that are stored beside it.
        onnx.save(model, source)
        quantization.quant_pre_process(source, fused, skip_symbolic_shape=True)
        quantization.quantize_static(
            fused,
            target,
            _Batches(job),
            op_types_to_quantize=operators,
            per_channel=True,
            reduce_range=int8_saturates(),
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )


def _convert(job: Job, out: Path) -> None:
    model = trim.loaded(job, out)
    if job.precision == "int8":
        _quantise(model, job, out / "model.onnx")
        return
    if job.precision == "fp16":
        from onnxruntime.transformers.float16 import convert_float_to_float16

        model = convert_float_to_float16(model, keep_io_types=True)
    graphs.save(model, out / "model.onnx")


if __name__ == "__main__":
    sys.exit(program.convert(_convert))
