"""The loss and the gradients of any PyTorch module, exactly or in an emulated precision."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from workloads.harness.tensors import Tensors
from workloads.reference import steps, torch_arithmetic
from workloads.reference.arithmetic import EXACT, Arithmetic
from workloads.reference.slabs import InSlabs

Values = dict[str, Tensor]


def type_for(arithmetic: Arithmetic) -> torch.dtype:
    return torch.float64 if arithmetic is EXACT else torch.float32


def widened(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype) if tensor.dtype == torch.float32 else tensor


def as_torch(arrays: Tensors, dtype: torch.dtype) -> Values:
    return {name: widened(torch.from_numpy(values), dtype) for name, values in arrays.items()}


@contextmanager
def computing_in(arithmetic: Arithmetic) -> Iterator[None]:
    """Use a new one for each pass. Fused attention would hide its products from the emulation."""
    if arithmetic is EXACT:
        with InSlabs():
            yield
    else:
        with sdpa_kernel(SDPBackend.MATH), torch_arithmetic.Emulating(arithmetic):
            yield


def state(module: nn.Module, given: Values, dtype: torch.dtype) -> Values:
    """Every parameter and buffer for one pass: the `given` ones, and else the module's own."""
    buffers = ((name, buffer.clone()) for name, buffer in module.named_buffers())
    return {
        name: given[name] if name in given else widened(tensor.detach(), dtype)
        for name, tensor in chain(module.named_parameters(), buffers)
    }


def backward(
    forward: Callable[[], Sequence[Tensor]],
    loss_of: Callable[[Sequence[Tensor]], Tensor],
    arithmetic: Arithmetic,
) -> float:
    """Returns the loss, and leaves the gradients of the scaled loss with the weights.

    The loss itself is never emulated, since mixed precision computes it in fp32.
    """
    with torch.enable_grad():
        with computing_in(arithmetic):
            outputs = forward()
        ends = [output.detach().requires_grad_(output.requires_grad) for output in outputs]
        loss = loss_of(ends)
        (loss * steps.loss_scale(arithmetic)).backward()
        used = [index for index, end in enumerate(ends) if end.grad is not None]
        with computing_in(arithmetic):
            torch.autograd.backward([outputs[i] for i in used], [ends[i].grad for i in used])
    return float(loss.item())


def gradients(
    module: nn.Module,
    weights: Tensors,
    inputs: Sequence[Tensor],
    loss_of: Callable[[Sequence[Tensor]], Tensor],
    arithmetic: Arithmetic,
) -> tuple[float, Tensors]:
    dtype, scale = type_for(arithmetic), steps.loss_scale(arithmetic)
    trained = {name: tensor.requires_grad_() for name, tensor in as_torch(weights, dtype).items()}
    everything = state(module, trained, dtype)
    forward = partial(torch.func.functional_call, module, everything, tuple(inputs))
    return backward(forward, loss_of, arithmetic), {
        name: weight.grad.to_dense().div_(scale).numpy()
        for name, weight in trained.items()
        if weight.grad is not None
    }


def flop(module: nn.Module, given: Values, inputs: Sequence[Tensor], device: str) -> float:
    """The FLOPs of a forward pass, and of a backward pass if the module is in training mode.

    On the device `meta` nothing is computed, but the module may then read no tensor's values.
    """
    trained = {n for n, weight in module.named_parameters() if weight.requires_grad}
    everything = {
        name: tensor.to(device).requires_grad_(module.training and name in trained)
        for name, tensor in state(module, given, torch.float32).items()
    }

    def one_pass() -> None:
        placed = tuple(tensor.to(device) for tensor in inputs)
        outputs = torch.func.functional_call(module, everything, placed)
        if sums := [output.sum() for output in outputs if output.requires_grad]:
            torch.autograd.backward(sums)

    with sdpa_kernel(SDPBackend.MATH), torch.set_grad_enabled(module.training):
        return torch_arithmetic.flop(one_pass)
