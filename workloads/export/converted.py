"""Copies the files that a converter made, for an engine that loads them as they are."""

import json
import shutil
from pathlib import Path

import onnx

from workloads.export.saved import Saved
from workloads.harness.adapter import Job
from workloads.harness.channel import folder


def _remove_stack_traces(file: Path) -> None:
    """PyTorch's exporter notes each node's source files, whose paths are those of this machine."""
    model = onnx.load(file, load_external_data=False)
    pending = [*model.graph.node, *(node for body in model.functions for node in body.node)]
    while pending:
        node = pending.pop()
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
        pending += [inner for attribute in node.attribute for inner in attribute.g.node]
    onnx.save(model, file)


def save(job: Job, target: Path) -> Saved:
    converted = folder("converted")
    for file in converted.glob("model.*"):
        shutil.copyfile(file, target / file.name)
    if (target / "model.onnx").exists():
        _remove_stack_traces(target / "model.onnx")
        return Saved("onnx", job.inputs("a"))
    from workloads.openvino.compilation import properties_of

    outputs = json.loads((converted / "outputs.json").read_text(encoding="utf-8"))
    return Saved("openvino", job.inputs("a"), outputs, settings={"properties": properties_of(job)})
