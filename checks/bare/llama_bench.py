"""llama.cpp's own tool with its own defaults, started afresh for each turn.

It times the same steps as a pass does after its first token, at the same depth of context, and
answers with the time per token.
"""

import json
import os
import subprocess

from loop import JOB, serve

from workloads.llamacpp.library import program

STEPS = JOB["parameters"]["new_tokens"] - 1
COMMAND = [
    *(program("llama-bench"), "--model", f"{os.environ['WORKER_CONVERTED']}/model.gguf"),
    *("--n-prompt", 0, "--n-gen", STEPS, "--n-depth", JOB["parameters"]["prompt_tokens"]),
    *("--threads", JOB["threads"], "--output", "json"),
]


def times(passes: int) -> list[float]:
    command = [*map(str, COMMAND), "--repetitions", str(passes)]
    (result,) = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return [nanoseconds / 1e9 / STEPS for nanoseconds in result["samples_ns"]]


serve(times)
