"""Copies the files that a converter made, for an engine that loads them as they are."""

import json
import shutil
from pathlib import Path

from workloads.export.saved import Saved
from workloads.harness.adapter import Job
from workloads.harness.channel import folder


def save(job: Job, target: Path) -> Saved:
    converted = folder("converted")
    for file in converted.glob("model.*"):
        shutil.copyfile(file, target / file.name)
    if (target / "model.onnx").exists():
        return Saved("onnx", job.inputs("a"))
    from workloads.openvino.compilation import properties_of

    outputs = json.loads((converted / "outputs.json").read_text(encoding="utf-8"))
    return Saved("openvino", job.inputs("a"), outputs, settings={"properties": properties_of(job)})
