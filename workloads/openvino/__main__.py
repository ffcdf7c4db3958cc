import sys

from workloads.harness.adapter import Adapter, Job
from workloads.harness.worker import serve


def _adapter(job: Job) -> Adapter:
    from workloads.openvino.adapter import OpenVinoAdapter

    return OpenVinoAdapter(job)


if __name__ == "__main__":
    sys.exit(serve(_adapter))
