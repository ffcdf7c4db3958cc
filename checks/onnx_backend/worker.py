"""Run in ONNX Runtime's environment: makes fixtures of ONNX files, and its outputs for them.

`python -m checks.onnx_backend.worker FOLDER` works on each folder in FOLDER with a request.json.
"""

import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

import onnxruntime as ort

from workloads.harness import program, tensors
from workloads.harness.adapter import Job, UnsupportedError
from workloads.onnxruntime.adapter import OnnxRuntimeAdapter
from workloads.onnxruntime.convert import _convert
from workloads.reference.__main__ import _facts
from workloads.reference.subject import RefusalError, Request


def _fixture_and_outputs(folder: Path) -> dict[str, Any]:
    request = Request(**json.loads((folder / "request.json").read_text(encoding="utf-8")))
    places = {"FIXTURE": "shared", "ONNX": "shared", "CONVERTED": "converted", "OUT": "converted"}
    for variable, name in (places | {"MODEL": "source"}).items():
        (folder / name).mkdir(exist_ok=True)
        os.environ[f"WORKER_{variable}"] = str(folder / name)
    facts = _facts(request, folder)
    flop = (facts["flop_per_sample"] or 0) * request.batch
    job = Job("", "inference", None, request.batch, "cpu", request.arithmetic, 1, "stock", {}, flop)
    _convert(job, folder / "converted")
    adapter = OnnxRuntimeAdapter(job)
    for which in "ab":
        adapter.load(job.inputs(which))
        adapter.forward()
        tensors.write(folder / f"outputs-{which}.safetensors", adapter.outputs())
    adapter.read_back()
    return facts


def _outcome(folder: Path) -> dict[str, Any]:
    try:
        return {"facts": _fixture_and_outputs(folder)}
    except RefusalError as refusal:
        return {"status": "refused", "reason": str(refusal)}
    except UnsupportedError as error:
        return {"status": "unsupported", "reason": str(error)}
    except Exception as error:
        (folder / "traceback.txt").write_text(traceback.format_exc(), encoding="utf-8")
        return {"status": "failed", "reason": program.described(error)}


def main(folder: Path) -> None:
    ort.set_default_logger_severity(4)
    for request in sorted(folder.glob("*/request.json")):
        if not (file := request.with_name("outcome.json")).exists():
            # If native code ends this process, that is the outcome, and the next process goes on.
            file.write_text('{"status": "failed", "reason": "it crashed"}', encoding="utf-8")
            file.write_text(json.dumps(_outcome(request.parent)), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
