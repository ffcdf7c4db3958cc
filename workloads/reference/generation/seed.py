"""Writes the seeded checkpoint of the built-in model that request.json describes."""

import json
import sys

from workloads.harness import program
from workloads.harness.channel import Channel, folder
from workloads.reference.subject import Request


def _seed(channel: Channel) -> None:
    from workloads.reference.generation import seeded_checkpoint

    out = folder("out")
    request = Request(**json.loads((out / "request.json").read_text(encoding="utf-8")))
    seeded_checkpoint.write(request, out / "checkpoint")
    channel.reply("seeded")


if __name__ == "__main__":
    sys.exit(program.run(_seed))
