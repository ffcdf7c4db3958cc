import sys

from workloads.harness.adapter import Adapter, Job
from workloads.harness.worker import serve
from workloads.tensorflow import environment


def _adapter(job: Job) -> Adapter:
    environment.set_math_mode(job)
    if job.precision == "int8":
        from workloads.tensorflow.lite import LiteAdapter

        return LiteAdapter(job)
    from workloads.tensorflow.adapter import TensorFlowAdapter

    return TensorFlowAdapter(job)


if __name__ == "__main__":
    environment.expose_cuda_wheels()
    sys.exit(serve(_adapter))
