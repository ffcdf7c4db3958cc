"""Writes a model as ONNX, from its ordinary layers, for the engines that read that."""

import importlib.util
import re
import sys
import traceback
from pathlib import Path
from typing import Any

import torch

from workloads.harness import program
from workloads.harness.adapter import Job, UnsupportedError
from workloads.pytorch import definition

_MISSING_OPERATORS = (
    r"No ONNX function found for <OpOverload\(op='([\w.]+)'",
    r"Exporting the operator '([\w:]+)' to ONNX",
)
_BRANCHES_ON_DATA = "Could not guard on data-dependent expression"
# The newest that the exporter for TorchScript writes.
_TORCHSCRIPT_OPSET = 20


def _why_export_failed(error: BaseException) -> str:
    details = "".join(traceback.format_exception(error))
    for pattern in _MISSING_OPERATORS:
        if operator := re.search(pattern, details):
            return f"PyTorch cannot export the operator {operator[1]} to ONNX"
    cause = program.described(error.__cause__ or error)
    if _BRANCHES_ON_DATA in details:
        place = re.match(r".+?, line \d+", cause.partition(": ")[0])
        return (
            "PyTorch cannot export the module to ONNX, since its code branches on the values of "
            f"its input{f' ({place[0]})' if place else ''}; write that with torch.where or "
            "torch.cond"
        )
    return f"PyTorch cannot export the module to ONNX: {cause}"


def _write(module: torch.nn.Module, examples: Any, file: Path, **names: Any) -> None:
    if not any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        # It needs onnxscript, which the user's own environment may lack.
        from workloads.pytorch.attention import TRANSLATIONS

        settings = {"dynamo": True, "verbose": False, "custom_translation_table": TRANSLATIONS}
        torch.onnx.export(module, examples, file, **settings, **names)
        return
    # torch.export cannot read TorchScript, so that takes the older exporter. The trace covers only
    # the Python around the TorchScript, whose own branches and loops are kept.
    traced = torch.jit.trace(module, examples, check_trace=False)
    torch.onnx.export(
        traced, examples, str(file), dynamo=False, opset_version=_TORCHSCRIPT_OPSET, **names
    )


def write(model: definition.Definition, job: Job, out: Path) -> None:
    if not importlib.util.find_spec("onnxscript"):
        raise UnsupportedError("exporting to ONNX needs onnxscript beside PyTorch; install it")
    # The fused layers of a transformer have no ONNX operator.
    torch.backends.mha.set_fastpath_enabled(False)
    module, examples = model.build(False), model.examples(job)
    names = {"input_names": list(model.inputs), "output_names": list(model.outputs)}
    try:
        with torch.no_grad():
            _write(module, examples, out / "model.onnx", **names)
    # The exporters' own errors are subclasses of this, and their C++ parts raise it as it is.
    except RuntimeError as error:
        if program.is_out_of_memory(error):
            raise
        raise UnsupportedError(_why_export_failed(error)) from error


if __name__ == "__main__":
    sys.exit(program.convert(lambda job, out: write(definition.find(job), job, out)))
