"""Run in PyTorch's environment, on a CPU: prints what the GPU's kernel choice and read-back do.

Only cuDNN's two fused operators are stood in for. They are registered for the CPU under PyTorch's
own schemas, so a wrong order of arguments fails here too.
"""

import json

import torch
from torch import nn
from torch.nn import functional

from workloads.harness import gpu
from workloads.pytorch import kernels, libraries
from workloads.pytorch.layers import Unit


def convolution_relu(x, weight, bias, stride, padding, dilation, groups):
    if weight.shape[-1] == 7:
        raise RuntimeError("no engine can run this")
    return functional.conv2d(x, weight, bias, stride, padding, dilation, groups).relu()


def convolution_add_relu(x, weight, z, alpha, bias, stride, padding, dilation, groups):
    y = functional.conv2d(x, weight, bias, stride, padding, dilation, groups)
    return (y + alpha * z).relu()


class Network(nn.Module):
    """Every kind of unit: padded, strided, grouped, with a shortcut, and trimmed to one window."""

    def __init__(self):
        super().__init__()
        self.stem = Unit(nn.Conv2d(3, 8, 7, 2, 3), True)
        self.down = Unit(nn.Conv2d(8, 16, 1, 2), False)
        self.narrow = Unit(nn.Conv2d(8, 8, 1), True)
        self.grouped = Unit(nn.Conv2d(8, 8, 3, 2, 1, groups=2), True)
        self.wide = Unit(nn.Conv2d(8, 16, 1), True)
        self.last = Unit(nn.Conv2d(16, 4, (3, 2), 2), True)

    def forward(self, x):
        x = self.stem(x)
        return self.last(self.wide(self.grouped(self.narrow(x)), self.down(x)))


def with_fastest(favourite):
    torch.manual_seed(0)
    model = Network().to(memory_format=torch.channels_last)
    x = torch.randn(5, 3, 10, 8).to(memory_format=torch.channels_last)
    expected = model(x)
    fused = kernels.choose(model, [x], lambda work: 1 if work.func is favourite else 2)
    return {
        "fused": fused,
        "units": [name for name, unit in model.named_children() if unit.forward.func is favourite],
        "error": float((model(x) - expected).norm() / expected.norm()),
    }


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    operators = torch.library.Library("aten", "IMPL")
    operators.impl("cudnn_convolution_relu", convolution_relu, "CPU")
    operators.impl("cudnn_convolution_add_relu", convolution_add_relu, "CPU")
    choices = (Unit.forward, kernels.cudnn_fused, kernels.matrix_multiplication)
    facts = {kernel.__name__: with_fastest(kernel) for kernel in choices}
    facts |= {"cpu": libraries.on_the_cpu(), "cuda": gpu.library_versions()}
    print(json.dumps(facts | {"cudnn": torch.backends.cudnn.version()}))
