"""Saves what PyTorch's worker runs, in the form from which a script gets the same kernels.

A traced path is saved as TorchScript, and any other as the graph of `torch.export`, which the
script compiles if the path does. A factory that has no such graph is saved as its own code.
"""

import importlib.util
import io
import sys
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import torch

from workloads.export import factory_code
from workloads.export.saved import Saved
from workloads.harness import program
from workloads.harness.adapter import Job, UnsupportedError
from workloads.harness.channel import folder
from workloads.pytorch import int8, paths, stored_program
from workloads.pytorch.adapter import Resident


def _providers(operators: Iterable[str]) -> list[str]:
    """The packages that register these operators, as torchvision does for torchvision.nms."""
    namespaces = {name.partition(".")[0] for name in operators}
    return sorted(
        name for name in namespaces & sys.modules.keys() if importlib.util.find_spec(name)
    )


def _save_graph(exported: torch.export.ExportedProgram, target: Path) -> None:
    """Saves it without its nodes' stack traces, whose paths are those of this machine."""
    for module in exported.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)
    # With its examples, a loaded program would check the inputs' shapes in every pass.
    exported.example_inputs = None
    torch.export.save(exported, target / "model.pt2")


def _save_torchscript(module: torch.jit.ScriptModule, target: Path) -> None:
    """Saves it without the debugging records, which hold such paths too."""
    buffer = io.BytesIO()
    torch.jit.save(module, buffer)
    with zipfile.ZipFile(buffer) as whole, zipfile.ZipFile(target / "model.pt", "w") as kept:
        for member in whole.infolist():
            if not member.filename.endswith(".debug_pkl"):
                kept.writestr(member.filename, whole.read(member))


class _Module(Resident):
    def _examples(self) -> tuple[torch.Tensor, ...]:
        """Copies of the inputs, since a model may change them in place."""
        return tuple(self._inputs[name].clone() for name in self._definition.inputs)

    def _as_torchscript(self, model: torch.nn.Module, saved: Saved, target: Path) -> Saved:
        if self._settings.choose_kernels:
            # This gives each of the model's convolutions its fastest kernel on this GPU.
            paths.prepare(model, self._examples(), paths.Settings(choose_kernels=True))
        traced = torch.jit.trace(model, self._examples(), check_trace=False)
        if self._settings.trace:
            traced = torch.jit.freeze(traced)
        _save_torchscript(traced, target)
        operators = (node.kind().replace("::", ".") for node in traced.inlined_graph.nodes())
        return replace(saved, format="torchscript", imports=_providers(operators))

    def _as_graph(self, model: torch.nn.Module, saved: Saved, target: Path) -> Saved:
        exported = torch.export.export(model, self._examples())
        _save_graph(exported, target)
        operators = (str(node.target) for node in exported.graph.nodes if callable(node.target))
        return replace(saved, imports=_providers(operators))

    def save(self, target: Path) -> Saved:
        job, settings, given = self._job, self._settings, self._job.inputs("a")
        inputs = {name: given[name] for name in self._definition.inputs}
        saved = Saved("torch_export", inputs, list(self._definition.outputs))
        if changed := factory_code.record().get("changed_inputs"):
            saved = replace(saved, settings={"changed_inputs": changed})
        if job.precision == "int8":
            importlib.import_module(int8._QUANTISER)
            _save_graph(stored_program.load(folder("converted")), target)
            return replace(saved, imports=[int8._QUANTISER])
        model = self._module()
        is_scripted = any(isinstance(part, torch.jit.ScriptModule) for part in model.modules())
        if settings.trace or settings.choose_kernels or is_scripted:
            return self._as_torchscript(model, saved, target)
        # Eager attention layers have fused kernels, which a graph of them does not call.
        has_attention = any(isinstance(m, torch.nn.MultiheadAttention) for m in model.modules())
        if has_attention and factory_code.exists():
            return factory_code.save(model, saved, target)
        autocasts = self._precision != torch.float32 and not settings.cast
        try:
            with torch.autocast(job.device, self._precision if autocasts else None, autocasts):
                return self._as_graph(model, saved, target)
        except Exception as error:
            if factory_code.exists():
                (target / "model.pt2").unlink(missing_ok=True)
                return factory_code.save(model, saved, target)
            cause = program.described(error).strip().partition("\n")[0]
            raise UnsupportedError(f"torch.export cannot save the model: {cause}") from error


def save(job: Job, target: Path) -> Saved:
    factory_code.note_opened_files()
    with torch.no_grad():
        return _Module(job).save(target)
