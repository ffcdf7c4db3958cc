import sys

from workloads.harness import ceiling
from workloads.harness.adapter import Job
from workloads.interchange.kernels import model_of
from workloads.onnxruntime.session import Bound


def _prepare(job: Job, kernel: ceiling.Kernel) -> ceiling.Run:
    model, data = model_of(kernel, job.precision)
    bound = Bound(model, {"x": data}, job)

    def run() -> None:
        bound.forward()
        bound.synchronize()

    return run


if __name__ == "__main__":
    sys.exit(ceiling.serve(_prepare))
