"""Makes the fixture that request.json describes, in the folder that holds it."""

import json
import sys
import traceback
from pathlib import Path

from workloads.harness import program
from workloads.harness.channel import Channel, folder
from workloads.reference.maker import Maker
from workloads.reference.subject import RefusalError, Request, Subject


def _subject(request: Request, source: Path, shared: Path) -> Subject:
    """Each kind has an environment of its own, so only one is imported."""
    if request.format == "onnx":
        from workloads.reference.onnx_file import OnnxFile

        return OnnxFile(request, source, shared)
    if request.format == "torch":
        from workloads.reference.factory import Factory

        return Factory(request, source, shared)
    from workloads.reference.built_in import BuiltIn

    return BuiltIn(request, source, shared)


def _make(channel: Channel) -> None:
    out = folder("out")
    request = Request(**json.loads((out / "request.json").read_text()))
    (out / "shared").mkdir()
    try:
        facts = Maker(request, _subject(request, out / "source", out / "shared"), out).make()
    except RefusalError as error:
        traceback.print_exc()
        facts = {"refusal": str(error)}
    channel.reply("made", **facts)


if __name__ == "__main__":
    sys.exit(program.run(_make))
