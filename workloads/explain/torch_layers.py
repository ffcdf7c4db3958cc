"""Exposes the layers of a PyTorch module: in the reference, on a path, and in an ONNX export."""

import sys
from contextlib import suppress
from dataclasses import replace

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from workloads.explain import probe, torch_hooks
from workloads.explain.probe import Request
from workloads.harness.adapter import Job
from workloads.harness.channel import folder
from workloads.harness.tensors import Tensors
from workloads.pytorch import definition, export
from workloads.pytorch.adapter import PyTorchAdapter
from workloads.pytorch.definition import Definition
from workloads.reference.arithmetic import EXACT, Arithmetic
from workloads.reference.torch_arithmetic import Emulating


def _exposing(model: Definition, keys: list[str]) -> Definition:
    def build(fold: bool) -> torch.nn.Module:
        module = model.build(fold)
        layers = torch_hooks.submodules(module, model.is_the_users)
        return torch_hooks.Exposing(module, layers, keys).eval()

    return replace(model, build=build, outputs=[*model.outputs, *keys])


def _reference(job: Job, request: Request) -> None:
    torch.set_grad_enabled(False)
    # As in the fixture: fused layers would hide their matrix multiplications from the emulation.
    torch.backends.mha.set_fastpath_enabled(False)
    torch.backends.mkldnn.enabled = False
    model, inputs = definition.find(job), job.inputs(request.input)

    def given(dtype: torch.dtype) -> list[torch.Tensor]:
        tensors = (torch.tensor(inputs[name]) for name in model.inputs)
        return [tensor.to(dtype) if tensor.is_floating_point() else tensor for tensor in tensors]

    listed = model.build(False)
    modules = torch_hooks.submodules(listed, model.is_the_users)
    layers = torch_hooks.layers_of(listed, modules, given(torch.float32))
    del listed, modules
    positions = probe.chosen(layers, request)
    keys = [layers[position].key for position in positions]
    module = _exposing(model, keys).build(False)

    def run(arithmetic: Arithmetic) -> tuple[torch.Tensor, ...]:
        if arithmetic is not EXACT:
            with Emulating(arithmetic):
                return tuple(module(*given(torch.float32)))
        with suppress(RuntimeError, TypeError):
            return tuple(_exposing(model, keys).build(False).double()(*given(torch.float64)))
        return tuple(module(*given(torch.float32)))

    def compute(arithmetic: Arithmetic) -> Tensors:
        with sdpa_kernel(SDPBackend.MATH):
            values = run(arithmetic)[len(model.outputs) :]
        return {
            key: (value.double() if value.is_floating_point() else value).detach().numpy()
            for key, value in zip(keys, values, strict=True)
        }

    probe.write_reference(request, layers, positions, compute)


def _on_path(job: Job, request: Request) -> None:
    class Adapter(PyTorchAdapter):
        def _module(self) -> torch.nn.Module:
            self._definition = _exposing(self._definition, request.keys)
            return super()._module()

    adapter = Adapter(job)

    def compute(inputs: Tensors) -> Tensors:
        # TorchScript optimises a graph only after it has seen it run.
        for _ in range(3):
            adapter.load(inputs)
            adapter.forward()
            adapter.synchronize()
        return adapter.outputs()

    probe.write_values(compute, job)


def _export(job: Job, request: Request) -> None:
    (folder("out") / "exposed").mkdir()
    export.write(_exposing(definition.find(job), request.keys), job, folder("out") / "exposed")


if __name__ == "__main__":
    sys.exit(probe.serve({"reference": _reference, "path": _on_path, "export": _export}))
