"""Runs a model of transformers while only one of its layers is in memory.

transformers loads the model from tensors that are mapped from its files and never read, so the
library's own rules name and tie the weights. Each weight is then replaced by a placeholder, and a
hook reads a layer's weights, in float32, just before that layer runs.
"""

import copy
import json
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch.nn.modules.module import register_module_parameter_registration_hook

from workloads.reference.generation import anatomy


def mappable_files(folder: Path) -> list[Path]:
    """The files with a checkpoint's weights, or none if they are in PyTorch's oldest format."""
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (folder / name).exists():
            files = [folder / name]
        elif (index := folder / f"{name}.index.json").exists():
            shards = json.loads(index.read_bytes())["weight_map"].values()
            files = [folder / shard for shard in sorted(set(shards))]
        else:
            continue
        return files if name.endswith(".safetensors") or zipfile.is_zipfile(files[0]) else []
    return []


def _mapped(file: Path) -> dict[str, torch.Tensor]:
    """The file's tensors, which take no memory until their values are used."""
    if file.suffix == ".safetensors":
        return dict(load_file(file))
    return dict(torch.load(file, map_location="cpu", mmap=True, weights_only=True))


@dataclass(frozen=True)
class _InFile:
    file: Path
    name: str

    def read(self) -> torch.Tensor:
        # The file is mapped anew each time, so that its pages leave this process with the tensor.
        return _mapped(self.file)[self.name]


def _identity(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.data_ptr(), tensor.shape, tensor.stride()


def _units(model: Any) -> Iterator[torch.nn.Module]:
    """The modules whose weights are read together: layers, embeddings and the output matrix."""
    layers = [*anatomy.encoder_layers(model), *anatomy.decoder_layers(model)]
    inside = {module for layer in layers for module in layer.modules()}
    yield from layers
    tables = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
    for module in model.modules():
        if module not in inside and tables & set(module.parameters(recurse=False)):
            yield module


class _Streamer:
    """Holds the weights of the unit that ran last, until another one starts."""

    def __init__(self, sources: dict[torch.nn.Parameter, _InFile | torch.Tensor]) -> None:
        self._sources = sources
        self._current: torch.nn.Module | None = None

    def fill(self, weights: torch.nn.Parameter) -> None:
        source = self._sources[weights]
        weights.data = (source.read() if isinstance(source, _InFile) else source).float()

    @staticmethod
    def empty(weights: torch.nn.Parameter) -> None:
        """Keeps the shape and type. A model that read the values now would give NaN."""
        weights.data = torch.tensor(torch.nan).expand(weights.shape)

    def enter(self, unit: torch.nn.Module, _inputs: Any) -> None:
        if unit is self._current:
            return
        if self._current is not None:
            for weights in self._current.parameters():
                self.empty(weights)
        self._current = unit
        for weights in unit.parameters():
            self.fill(weights)


def _computed_buffers(skeleton: Any) -> dict[str, torch.Tensor]:
    """What the model computes as it is built, such as a table of positions, in float32.

    A model that is loaded in a 16-bit type computes some of these in that type.
    """

    def without_values(_module: Any, _name: str, weights: Any) -> torch.nn.Parameter | None:
        return None if weights.is_meta else torch.nn.Parameter(weights.to("meta"), False)

    with register_module_parameter_registration_hook(without_values):
        model = type(skeleton)._from_config(copy.deepcopy(skeleton.config), dtype=torch.float32)
    saved = model.state_dict()
    return {name: buffer for name, buffer in model.named_buffers() if name not in saved}


def load(skeleton: Any, files: list[Path], settings: dict[str, Any]) -> tuple[Any, Any]:
    """Returns the model and the library's report on its loading."""
    mapped, places = {}, {}
    for file in files:
        for name, tensor in _mapped(file).items():
            mapped[name], places[name] = tensor, _InFile(file, name)
    sizes: Counter[torch.dtype] = Counter()
    for tensor in mapped.values():
        sizes[tensor.dtype] += tensor.numel() if tensor.is_floating_point() else 0
    # The library copies only the tensors whose type it must change.
    ((stored_type, _),) = sizes.most_common(1)
    model, report = type(skeleton).from_pretrained(
        None, config=skeleton.config, state_dict=mapped, dtype=stored_type, **settings
    )

    unchanged = {_identity(tensor): places[name] for name, tensor in mapped.items()}
    # These were copied only to change their type, which may have rounded them.
    retyped = {
        alias: places[name]
        for name, tensor in mapped.items()
        for alias in (name, f"{model.base_model_prefix}.{name}")
        if tensor.dtype != stored_type
    }
    computed = _computed_buffers(skeleton)
    for name, buffer in model.named_buffers():
        if name in computed:
            buffer.data = computed[name]
        elif buffer.is_floating_point():
            buffer.data = (retyped[name].read() if name in retyped else buffer).float()
    # A weight that the library made from several, as it does for experts, stays in memory.
    streamer = _Streamer(
        {
            weights: unchanged.get(_identity(weights)) or retyped.get(name) or weights.data
            for name, weights in model.named_parameters()
        }
    )
    streamed = set()
    for unit in _units(model):
        unit.register_forward_pre_hook(streamer.enter)
        streamed.update(unit.parameters())
    for weights in model.parameters():
        if weights in streamed:
            streamer.empty(weights)
        else:
            streamer.fill(weights)
    return model, report
