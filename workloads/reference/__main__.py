"""Makes the fixture that request.json describes, in the folder that holds it."""

import importlib
import json
import sys
import traceback
from pathlib import Path
from typing import Any

from workloads.harness import program
from workloads.harness.channel import Channel, folder
from workloads.reference.subject import RefusalError, Request


def _subject(request: Request, source: Path, shared: Path) -> Any:
    """The model to make a fixture of. Each kind needs other packages, so only one is imported."""
    if request.format == "onnx":
        from workloads.reference.onnx_file import OnnxFile

        return OnnxFile(request, source, shared)
    if request.format in ("torch", "hub") and request.kind.trains:
        from workloads.reference.factory_steps import FactoryTraining

        return FactoryTraining(request, source, shared)
    if request.format == "keras" and request.kind.trains:
        from workloads.reference.keras_steps import KerasTraining

        return KerasTraining(request, source, shared)
    if request.format in ("torch", "hub", "torch_export", "torchscript"):
        from workloads.reference.factory import Factory

        return Factory(request, source, shared)
    if request.format in ("keras", "saved_model"):
        from workloads.reference.tensorflow_model import TensorFlowModel

        return TensorFlowModel(request, source, shared)
    module = importlib.import_module(f"workloads.reference.models.{request.definition}")
    return module.subject(request, source, shared)


def _facts(request: Request, out: Path) -> dict[str, Any]:
    subject = None
    if request.kind.has_subject:
        subject = _subject(request, out / "source", out / "shared")
    maker = importlib.import_module(f"workloads.reference.{request.kind.maker}")
    facts: dict[str, Any] = maker.make(request, subject, out)
    return facts


def _make(channel: Channel) -> None:
    out = folder("out")
    request = Request(**json.loads((out / "request.json").read_text(encoding="utf-8")))
    (out / "shared").mkdir()
    try:
        facts = _facts(request, out)
    except RefusalError as error:
        traceback.print_exc()
        facts = {"refusal": str(error)}
    channel.reply("made", **facts)


if __name__ == "__main__":
    sys.exit(program.run(_make))
