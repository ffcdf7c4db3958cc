"""OpenVINO's own tool with its own defaults, on all cores, started afresh for each turn."""

import os
import re
import subprocess
import sys
from pathlib import Path

from loop import BATCH, JOB, serve

PRECISION = {"bf16": "bf16", "fp16": "f16"}.get(JOB["precision"], "f32")
# Long enough that its cold first passes, and its last alone, cost it little.
SECONDS = "2" if BATCH == 1 else "6"
COMMAND = [
    str(Path(sys.executable).with_name("benchmark_app")),
    *("-m", f"{os.environ['WORKER_CONVERTED']}/model.xml", "-d", "CPU", "-t", SECONDS),
    *("-infer_precision", PRECISION, "-layout", "[NCHW]"),
]


def times(passes: int) -> list[float]:
    said = subprocess.run(
        COMMAND, capture_output=True, text=True, check=True, encoding="utf-8", errors="replace"
    ).stdout
    return [BATCH / float(re.findall(r"Throughput: *([\d.]+) FPS", said)[-1])]


serve(times, lead_in=False)
