import sys

from workloads.harness.adapter import Adapter, Job
from workloads.harness.generation import GenerationAdapter
from workloads.harness.worker import serve


def _adapter(job: Job) -> Adapter:
    from workloads.openvino_genai.engine import OpenVinoEngine

    return GenerationAdapter(job, OpenVinoEngine(job))


if __name__ == "__main__":
    sys.exit(serve(_adapter))
