"""Converts a transformers checkpoint with ONNX Runtime GenAI's model builder."""

import sys
from pathlib import Path

from workloads.harness import program
from workloads.harness.adapter import Job
from workloads.harness.channel import folder


def _convert(job: Job, out: Path) -> None:
    from workloads.onnxruntime_genai.builders import build

    build(folder("model"), out, job.device, job.precision, job.settings.get("builder", {}))


if __name__ == "__main__":
    sys.exit(program.convert(_convert))
