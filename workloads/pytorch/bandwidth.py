"""PyTorch's kernels that do little but read memory, for the bandwidth ceiling."""

import sys
from collections.abc import Callable
from functools import partial

import torch

from workloads.harness import bandwidth
from workloads.harness.adapter import Job
from workloads.pytorch import precision

_ROW_LENGTH = 4096
# A GPU reads this in a millisecond or more, which hides the cost of starting and awaiting a kernel.
_GPU_BYTES = 2**32


def _empty_buffer(device: str) -> torch.Tensor:
    if device != "cuda":
        return torch.frombuffer(bandwidth.host_buffer(), dtype=torch.float32)
    free_bytes, _ = torch.cuda.mem_get_info()
    blocks = max(1, min(_GPU_BYTES, free_bytes // 2) // bandwidth.BLOCK_BYTES)
    return torch.empty(blocks * bandwidth.BLOCK_BYTES // 4, dtype=torch.float32, device=device)


def _awaited(kernel: Callable[[], object]) -> None:
    kernel()
    torch.cuda.synchronize()


def _prepare(job: Job) -> bandwidth.Readers:
    precision.set_up(job)
    matrix = _empty_buffer(job.device).view(-1, _ROW_LENGTH)
    row = torch.rand(_ROW_LENGTH, device=job.device)
    column = torch.rand(len(matrix), device=job.device)
    # All threads fill the matrix, so that each page lies near the core that will read it. No two
    # pages are equal, since a hypervisor could merge those.
    torch.add(column[:, None], row, out=matrix)
    kernels: dict[str, Callable[[], object]] = {
        "sum": matrix.sum,
        "sum of each row": partial(matrix.sum, 1),
        "maximum": matrix.amax,
        "matrix-vector multiplication": partial(torch.mv, matrix, row),
        "vector-matrix multiplication": partial(torch.mv, matrix.T, column),
    }
    if job.device == "cuda":
        kernels = {name: partial(_awaited, kernel) for name, kernel in kernels.items()}
    return bandwidth.Readers(matrix.numel() * matrix.element_size(), kernels)


if __name__ == "__main__":
    sys.exit(bandwidth.serve(_prepare))
