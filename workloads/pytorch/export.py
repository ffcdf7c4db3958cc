"""Writes a model as ONNX, from its ordinary layers, for the engines that read that."""

import importlib.util
import re
import sys
import traceback
from pathlib import Path

import torch

from workloads.harness import program
from workloads.harness.adapter import Job, UnsupportedError
from workloads.pytorch import definition


def _why_export_failed(error: BaseException) -> str:
    details = "".join(traceback.format_exception(error))
    if operator := re.search(r"No ONNX function found for <OpOverload\(op='([\w.]+)'", details):
        return f"PyTorch cannot export the operator {operator[1]} to ONNX"
    cause = program.described(error.__cause__ or error).strip().partition("\n")[0]
    return f"PyTorch cannot export the module to ONNX: {cause}"


def _export(job: Job, out: Path) -> None:
    if not importlib.util.find_spec("onnxscript"):
        raise UnsupportedError("exporting to ONNX needs onnxscript beside PyTorch; install it")
    model = definition.find(job)
    # The fused layers of a transformer have no ONNX operator.
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with torch.no_grad():
            torch.onnx.export(
                model.build(False),
                model.examples(job),
                out / "model.onnx",
                input_names=list(model.inputs),
                output_names=list(model.outputs),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise UnsupportedError(_why_export_failed(error)) from error


if __name__ == "__main__":
    sys.exit(program.convert(_export))
