"""Catches the tensors that enter and leave the submodules of a PyTorch module."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

from workloads.explain.probe import Layer
from workloads.models.blueprint import Blueprint


def _tensors(value: Any) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [] if value.is_complex() or value.is_sparse or value.is_nested else [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    return [t for item in value for t in _tensors(item)] if isinstance(value, tuple | list) else []


def submodules(model: torch.nn.Module, is_the_users: bool) -> dict[str, torch.nn.Module]:
    """The layers by name. Those of TorchScript take no hooks."""
    if not is_the_users:
        # Within these, a built-in model differs from path to path.
        names = [layer.name for layer in Blueprint.read().layers]
        return dict(zip(names, model.layers, strict=True))
    return {
        name: module
        for name, module in model.module.named_modules()
        if name and not isinstance(module, torch.jit.ScriptModule)
    }


def _hook_all(modules: dict[str, torch.nn.Module], catch: Callable[..., None]) -> None:
    """Calls `catch` with a module's name, `input` or `output`, and the tensors."""

    def before(name: str, _: Any, args: Any, kwargs: Any) -> None:
        catch(name, "input", _tensors((args, kwargs)))

    def after(name: str, _: Any, args: Any, output: Any) -> None:
        catch(name, "output", _tensors(output))

    for name, module in modules.items():
        module.register_forward_pre_hook(partial(before, name), with_kwargs=True)
        module.register_forward_hook(partial(after, name))


def _key(name: str, side: str, call: int, index: int) -> str:
    return f"{side}.{name}.{call}.{index}"


def _description(name: str, module: torch.nn.Module, side: str, call: int) -> str:
    layer = f"the layer {name} ({type(module).__name__})"
    if call > 1:
        layer += f", in its call number {call}"
    if side == "input":
        return f"an input of {layer}, which the code before that layer computes"
    return f"the output of {layer}"


def layers_of(
    model: torch.nn.Module, modules: dict[str, torch.nn.Module], inputs: list[torch.Tensor]
) -> list[Layer]:
    """The values of one pass in order, each once. The model keeps its hooks, so discard it."""
    layers: list[Layer] = []
    calls: Counter[tuple[str, str]] = Counter()
    # A tensor that is handed on unchanged is no new value. An id may be reused once its tensor is
    # freed, so the tensor is marked instead.
    for tensor in inputs:
        vars(tensor)["fairlap_version"] = tensor._version

    def catch(name: str, side: str, tensors: list[torch.Tensor]) -> None:
        calls[name, side] += 1
        module, call = modules[name], calls[name, side]
        for index, tensor in enumerate(tensors):
            if vars(tensor).get("fairlap_version") != tensor._version and tensor.numel():
                vars(tensor)["fairlap_version"] = tensor._version
                key, kind = _key(name, side, call, index), type(module).__name__
                description = _description(name, module, side, call)
                layers.append(Layer(key, description, name, kind, tensor.numel()))

    _hook_all(modules, catch)
    model(*inputs)
    return layers


class Exposing(torch.nn.Module):
    """Returns the model's outputs, and after them the values that have these keys."""

    def __init__(
        self, model: torch.nn.Module, modules: dict[str, torch.nn.Module], keys: list[str]
    ) -> None:
        super().__init__()
        self.model, self._keys = model, keys
        calls: dict[str, int] = {}
        caught: dict[str, torch.Tensor] = {}

        def catch(name: str, side: str, tensors: list[torch.Tensor]) -> None:
            call = calls[f"{side}.{name}"] = calls.get(f"{side}.{name}", 0) + 1
            for index, tensor in enumerate(tensors):
                if (key := _key(name, side, call, index)) in keys:
                    # A later layer may change it in place.
                    caught[key] = tensor.clone()

        def taken() -> list[torch.Tensor]:
            # A trace that took another branch may not call the layer at all.
            values = [caught[key] if key in caught else torch.zeros(0) for key in keys]
            calls.clear()
            caught.clear()
            return values

        self._taken = taken
        wanted = {key.partition(".")[2].rsplit(".", 2)[0] for key in keys}
        _hook_all({name: module for name, module in modules.items() if name in wanted}, catch)

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.model(*inputs)
        return (*outputs, *self._taken())
