"""From ONNX to OpenVINO's own format, and to int8 by NNCF."""

import json
import re
import sys
import tempfile
from pathlib import Path

import openvino as ov

from workloads.harness import program
from workloads.harness.adapter import Job, UnsupportedError
from workloads.interchange import graphs, trim
from workloads.probe.processor import int8_saturates

_MISSING_OPERATOR_PATTERNS = (
    r"No conversion rule found for operations?: *(.+)",
    r"Conversion is failed for:? *([\w.-]+)",
    r"Unsupported operation of type: *(\w+)",
)


def _quantised(model: ov.Model, job: Job, convolutional: bool) -> ov.Model:
    try:
        import nncf
    except ImportError:
        raise UnsupportedError("int8 needs nncf in this environment; install it") from None
    batches = job.calibration()
    # By default NNCF protects only the first layer from overflow, which is enough after a ReLU.
    guard = nncf.OverflowFix.ENABLE if int8_saturates() and not convolutional else None
    return nncf.quantize(
        model,
        nncf.Dataset(batches),
        subset_size=len(batches),
        model_type=None if convolutional else nncf.ModelType.TRANSFORMER,
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=guard),
    )


def _convert(job: Job, out: Path) -> None:
    source = trim.loaded(job, out)
    (out / "outputs.json").write_text(
        json.dumps([output.name for output in source.graph.output]), encoding="utf-8"
    )
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        graphs.save(source, file := Path(scratch, "model.onnx"))
        try:
            model = ov.Core().read_model(file)
            ov.Core().compile_model(model, "CPU")
        except Exception as error:
            if match := next(
                filter(None, (re.search(o, str(error)) for o in _MISSING_OPERATOR_PATTERNS)), None
            ):
                raise UnsupportedError(
                    f"OpenVINO cannot convert the operator {match[1]}"
                ) from error
            raise RuntimeError(" ".join(str(error).split())[-300:]) from error
        if job.precision == "int8":
            model = _quantised(model, job, graphs.has_convolutions(source))
        # By default OpenVINO would round the weights to fp16.
        ov.save_model(model, out / "model.xml", compress_to_fp16=False)


if __name__ == "__main__":
    sys.exit(program.convert(_convert))
