"""Chooses, for each convolution of a rewritten model, the fastest way to run it on a GPU.

An ordinary convolution launches one kernel for itself, and one each for its bias, its shortcut and
its ReLU. cuDNN can do all that in one call, and a matrix multiplication includes the bias. For some
shapes the fused call is many times slower than the separate ones, so every shape is timed.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from workloads.pytorch.layers import Unit

# Each takes a unit, its input, and its shortcut if it has one.
Kernel = Callable[..., Tensor]
Timer = Callable[[Callable[[], object]], float]


def cudnn_fused(unit: Unit, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
    conv = unit.convolution
    geometry = conv.stride, conv.padding, conv.dilation, conv.groups
    if shortcut is None:
        return torch.cudnn_convolution_relu(x, conv.weight, conv.bias, *geometry)
    return torch.cudnn_convolution_add_relu(x, conv.weight, shortcut, 1, conv.bias, *geometry)


def matrix_multiplication(unit: Unit, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
    """Runs a convolution whose kernel is 1x1, or as large as its input, as a matrix multiplication.

    In channels-last, the input and the weights are then matrices as they lie in memory.
    """
    conv = unit.convolution
    height, width = 1, 1
    if conv.kernel_size == (1, 1):
        x = x[:, :, :: conv.stride[0], :: conv.stride[1]]
        height, width = x.shape[2:]
    matrix = conv.weight.permute(0, 2, 3, 1).flatten(1).T
    rows = x.permute(0, 2, 3, 1).reshape(-1, len(matrix))
    y = torch.addmm(conv.bias, rows, matrix).view(len(x), height, width, -1).permute(0, 3, 1, 2)
    if shortcut is not None:
        y += shortcut
    return y.relu_() if unit.relu else y


def _alternatives(unit: Unit, x: Tensor) -> list[Kernel]:
    conv, kernels = unit.convolution, []
    if unit.relu:
        kernels.append(cudnn_fused)
    is_one_window = conv.kernel_size in ((1, 1), tuple(x.shape[2:]))
    if is_one_window and conv.padding == (0, 0) and conv.groups == 1:
        kernels.append(matrix_multiplication)
    return kernels


def _fastest(unit: Unit, arguments: Sequence[Tensor], seconds: Timer) -> Kernel:
    usable: list[Kernel] = [Unit.forward]
    for kernel in _alternatives(unit, arguments[0]):
        try:
            kernel(unit, *arguments)
        except RuntimeError as error:
            # cuDNN has no fused kernel for some shapes and types.
            print(f"{kernel.__name__} cannot run {unit.convolution}: {error}")
        else:
            usable.append(kernel)
    if len(usable) == 1:
        return usable[0]
    times = {kernel: seconds(partial(kernel, unit, *arguments)) for kernel in usable}
    listed = ", ".join(f"{kernel.__name__} {time * 1e6:.1f} us" for kernel, time in times.items())
    print(f"{unit.convolution} on {list(arguments[0].shape)}: {listed}")
    return min(usable, key=times.__getitem__)


def choose(model: nn.Module, inputs: Sequence[Tensor], seconds: Timer) -> int:
    """Gives each unit its fastest kernel, and returns how many now run as one fused call."""
    fastest: dict[Hashable, Kernel] = {}
    assigned: list[Kernel] = []

    def assign(unit: Unit, arguments: tuple[Tensor, ...]) -> None:
        # A convolution's text names its channels, kernel, stride, padding and groups.
        shape = repr(unit.convolution), unit.relu, *(argument.shape for argument in arguments)
        if shape not in fastest:
            fastest[shape] = _fastest(unit, arguments, seconds)
        unit.forward = partial(fastest[shape], unit)  # type: ignore[method-assign]
        assigned.append(fastest[shape])

    # One pass shows each unit its real input.
    units = [module for module in model.modules() if isinstance(module, Unit)]
    hooks = [unit.register_forward_pre_hook(assign) for unit in units]
    model(*inputs)
    for hook in hooks:
        hook.remove()
    return assigned.count(cudnn_fused)
