"""PyTorch's worker with one more path, `slowed`, on which each pass takes 5% longer."""

import sys
from time import perf_counter

from workloads.harness.adapter import Adapter, Job
from workloads.harness.worker import serve


def _adapter(job: Job) -> Adapter:
    from workloads.pytorch.adapter import PyTorchAdapter

    class Slowed(PyTorchAdapter):
        def forward(self) -> None:
            start = perf_counter()
            super().forward()
            end = start + 1.05 * (perf_counter() - start)
            while perf_counter() < end:
                pass

    return Slowed(job) if job.path == "slowed" else PyTorchAdapter(job)


if __name__ == "__main__":
    sys.exit(serve(_adapter))
