"""`--model FILE.pt`: a TorchScript module, with random inputs of the shapes of its trace.

A scripted module records no shapes, so those come from the options.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from workloads.harness.channel import folder
from workloads.pytorch.loaders.call import Call, FactoryError, Loaded
from workloads.pytorch.loaders.resizing import sizes_for


@dataclass(frozen=True)
class _Input:
    name: str
    shape: list[int]
    dtype: torch.dtype
    # The rows of the embedding table that it indexes, if it does.
    table_rows: int | None

    def drawn(self, stream: np.random.Generator) -> torch.Tensor:
        if self.dtype.is_floating_point:
            return torch.from_numpy(stream.standard_normal(self.shape, np.float32))
        if "mask" in self.name:
            return torch.ones(self.shape, dtype=self.dtype)
        most = self.table_rows or (256 if self.dtype == torch.uint8 else 2)
        return torch.from_numpy(stream.integers(most, size=self.shape)).to(self.dtype)


def _held_in(module: Any, value: Any) -> Any:
    """The attribute or the constant that a value of the graph stands for. None if it is neither."""
    node = value.node()
    if node.kind() == "prim::GetAttr":
        return getattr(_held_in(module, node.input()), node.s("name"), None)
    return module if node.kind() == "prim::Param" else value.toIValue()


def _table_rows(module: Any, value: Any) -> int | None:
    lookups = (use.user for use in value.uses() if use.user.kind() == "aten::embedding")
    tables = [_held_in(module, lookup.inputsAt(0)) for lookup in lookups]
    return min((len(table) for table in tables if isinstance(table, torch.Tensor)), default=None)


def _image_channels(module: Any) -> int:
    return next((weight.shape[1] for weight in module.parameters() if weight.dim() == 4), 3)


def _shape(name: str, recorded: list[int] | None, module: Any, call: Call) -> list[int]:
    sizes, rank = dict(enumerate(recorded or ())), None if recorded is None else len(recorded)
    if rank is None or (rank and sizes[0] == call.loading["traced_batch"]):
        sizes[0] = call.batch
    if (side := call.sizes.get("image_size")) and rank in (None, 4):
        sizes = {1: _image_channels(module)} | sizes | {2: side, 3: side}
    elif (length := call.sizes.get("sequence_length")) and rank in (None, 2):
        sizes[1] = length
    if given := sizes_for(name, call.sizes):
        # --image-size may be meant for another input.
        sizes = ({0: call.batch} if rank is None else sizes) | given
    if (rank is None and len(sizes) == 1) or sorted(sizes) != list(range(len(sizes))):
        raise FactoryError(
            f"it does not record the shape of its input {name}. Give every size after the "
            f"batch's, as in --axes {name}.1=16,{name}.2=64, or give --image-size, or real arrays "
            "with --inputs"
        )
    return [sizes[axis] for axis in sorted(sizes)]


def _input(module: Any, name: str, value: Any, call: Call) -> _Input:
    if value.type().kind() != "TensorType":
        raise FactoryError(
            f"its input {name} is a {value.type()}, and Fairlap makes only tensors for a "
            "TorchScript file. Write a factory that loads the file and gives example inputs"
        )
    table_rows, arrays = _table_rows(module, value), call.loading.get("arrays", {})
    only_array = next(iter(arrays.values())) if len(arrays) == 1 else None
    if value.type().sizes() is None and (array := arrays.get(name, only_array)):
        shape, dtype = [call.batch, *array["shape"][1:]], getattr(torch, array["dtype"])
    else:
        shape = _shape(name, value.type().sizes(), module, call)
        dtype = value.type().dtype() or (torch.int64 if table_rows else torch.float32)
    return _Input(name, shape, dtype, table_rows)


def _inputs(module: Any, call: Call) -> list[_Input]:
    """The arguments that `forward` cannot do without."""
    if not hasattr(module, "forward"):
        raise FactoryError("it has no forward method. Write a factory that calls the right one")
    # The graph must outlive its values.
    graph = module.inlined_graph
    arguments = list(zip(module.forward.schema.arguments, graph.inputs(), strict=True))[1:]
    return [
        _input(module, argument.name, value, call)
        for argument, value in arguments
        if not argument.has_default_value()
    ]


def _check_sizes_apply(inputs: list[_Input], call: Call) -> None:
    ranks = {len(each.shape) for each in inputs}
    known = {f"{each.name}.{axis}".lower() for each in inputs for axis in range(len(each.shape))}
    known |= {name for name, rank in (("image_size", 4), ("sequence_length", 2)) if rank in ranks}
    if unknown := sorted({name.lower() for name in call.sizes} - known):
        shapes = ", ".join(f"{each.name} {each.shape}" for each in inputs)
        raise FactoryError(
            f"the size {unknown[0]} fits none of its inputs, which are {shapes}. Leave it out, or "
            "name an axis as INPUT.NUMBER in --axes"
        )


class _Script(torch.nn.Module):
    def __init__(self, module: torch.nn.Module, inputs: list[_Input]) -> None:
        super().__init__()
        self.module = module
        self.inputs = inputs

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.module(*tensors)


def draw(script: _Script, call: Call, stream: np.random.Generator) -> dict[str, torch.Tensor]:
    return {each.name: each.drawn(stream) for each in script.inputs}


def load(call: Call) -> Loaded:
    read = partial(torch.jit.load, folder("model") / call.file, map_location="cpu")
    # The graph that is run is read without the trace's shapes, which optimisers would rely on.
    inputs = _inputs(read(_restore_shapes=True), call)
    _check_sizes_apply(inputs, call)
    script = _Script(read(), inputs)
    examples = draw(script, call, np.random.default_rng(call.seed))
    return Loaded(script, examples, by_keyword=False, sized=True)
