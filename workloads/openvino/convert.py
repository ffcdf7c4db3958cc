"""From ONNX to OpenVINO's own format, and to int8 by NNCF."""

import json
import re
import sys
import tempfile
from pathlib import Path

import openvino as ov

from workloads.harness import program, recipe
from workloads.harness.adapter import Job, UnsupportedError
from workloads.interchange import architecture, graphs, long_norms, opsets, tables, trim
from workloads.probe.processor import int8_saturates

_MISSING_OPERATOR_PATTERNS = (
    r"No conversion rule found for operations?: *(.+)",
    r"Conversion is failed for:? *([\w.-]+)",
    r"Unsupported operation of type: *(\w+)",
)
_FOR_TRANSFORMERS = "static, by NNCF's recipe for transformers, with SmoothQuant"
_FOR_CONVOLUTIONS = "static, by NNCF's default recipe"


def _quantised(model: ov.Model, job: Job, is_transformer: bool) -> ov.Model:
    try:
        import nncf
    except ImportError:
        raise UnsupportedError("int8 needs nncf in this environment; install it") from None
    batches = job.calibration()
    # By default NNCF protects only the first layer from overflow, which is enough after a ReLU.
    is_signed = is_transformer or any(op.get_type_name() == "PRelu" for op in model.get_ops())
    guard = nncf.OverflowFix.ENABLE if int8_saturates() and is_signed else None
    return nncf.quantize(
        model,
        nncf.Dataset(batches),
        subset_size=len(batches),
        model_type=nncf.ModelType.TRANSFORMER if is_transformer else None,
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=guard),
    )


def _convert(job: Job, out: Path) -> None:
    source = trim.loaded(job, out)
    if long_norms.are_split_for(job):
        long_norms.split(source, by_pooling=True)
    is_quantised = graphs.fixed_precision(source) == "int8"
    if job.precision == "int8" and not is_quantised:
        source = opsets.upgraded(source)
    (out / "outputs.json").write_text(
        json.dumps([output.name for output in source.graph.output]), encoding="utf-8"
    )
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        file = Path(scratch, "model.onnx")
        tables.restore(source, job.onnx, file)
        graphs.save(source, file)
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
            raise
        if is_quantised:
            recipe.note(out, recipe.OF_THE_FILE)
        elif job.precision == "int8":
            is_transformer = architecture.has_attention(source) or not graphs.has_convolutions(
                source
            )
            model = _quantised(model, job, is_transformer)
            recipe.note(out, _FOR_TRANSFORMERS if is_transformer else _FOR_CONVOLUTIONS)
        # By default OpenVINO would round the weights to fp16.
        ov.save_model(model, out / "model.xml", compress_to_fp16=False)


if __name__ == "__main__":
    sys.exit(program.convert(_convert))
