"""Runs an exported cell's script as its user will, without access to Fairlap's code.

The exported folder is mounted in the place of the converted model.
"""

import os
import subprocess
import sys
from pathlib import Path

from workloads.harness import program
from workloads.harness.channel import Channel, folder


def _try(channel: Channel) -> None:
    our_code = Path(__file__).parents[2]
    paths = [p for p in os.environ.get("PYTHONPATH", "").split(":") if p and Path(p) != our_code]
    done = subprocess.run(
        [sys.executable, "-B", folder("converted") / "run.py", "--seconds", "0"],
        env=os.environ | {"PYTHONPATH": ":".join(paths)},
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    print(done.stderr)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"it exited with {done.returncode}"
        channel.reply("error", status="failed", reason=f"the exported script fails: {cause}")
    else:
        channel.reply("tried")


if __name__ == "__main__":
    sys.exit(program.run(_try))
