import sys

import torch

from workloads.harness import ceiling
from workloads.harness.adapter import Job, UnsupportedError
from workloads.pytorch import precision


def _in_int8(kernel: ceiling.Kernel) -> ceiling.Run:
    if not kernel.is_convolution:
        raise UnsupportedError("PyTorch's int8 ceiling is measured on the convolution alone")
    layer = torch.ao.nn.quantized.Conv2d(kernel.weights[1], kernel.weights[0], kernel.weights[2])
    data = torch.rand(kernel.data).to(memory_format=torch.channels_last)
    data = torch.quantize_per_tensor(data, 1 / 127, 0, torch.quint8)
    return lambda: layer(data)


def _prepare(job: Job, kernel: ceiling.Kernel) -> ceiling.Run:
    dtype = precision.set_up(job)
    if job.precision == "int8":
        return _in_int8(kernel)
    torch.backends.cudnn.benchmark = True
    operands = [
        torch.randn(s, dtype=dtype, device=job.device) for s in (kernel.data, kernel.weights)
    ]
    if kernel.is_convolution:
        operands = [operand.to(memory_format=torch.channels_last) for operand in operands]
    operation = torch.conv2d if kernel.is_convolution else torch.matmul

    def run() -> None:
        operation(*operands)
        if job.device == "cuda":
            torch.cuda.synchronize()

    return run


if __name__ == "__main__":
    sys.exit(ceiling.serve(_prepare))
