"""`--model FILE.pt2`: a program that torch.export saved, with the example inputs that it holds."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch.utils import _pytree as pytree

from workloads.harness.channel import folder
from workloads.pytorch.loaders.call import Call, FactoryError, Loaded
from workloads.pytorch.loaders.nested import Nested
from workloads.pytorch.loaders.resizing import resized, sizes_for

_FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)


def _graphs(module: torch.nn.Module) -> list[torch.fx.GraphModule]:
    return [part for part in module.modules() if isinstance(part, torch.fx.GraphModule)]


class _Program(Nested):
    """An exported program that can be moved and cast like any module.

    Its graph names the device and the type of floats that it was exported with, wherever the
    model made a tensor. Those have to change together with its weights.
    """

    def __init__(self, module: torch.nn.Module, args: Any, kwargs: Any) -> None:
        super().__init__(module, args, kwargs)
        weights = (*module.parameters(), *module.buffers())
        self._float = next((w.dtype for w in weights if w.dtype in _FLOATS), torch.float32)
        for part in module.modules():
            for name, constant in list(vars(part).items()):
                if isinstance(constant, torch.Tensor):
                    delattr(part, name)
                    part.register_buffer(name, constant, persistent=False)
        for part in _graphs(module):
            asserts = torch.ops.aten._assert_tensor_metadata.default
            for node in part.graph.find_nodes(op="call_function", target=asserts):
                part.graph.erase_node(node)
            part.recompile()

    def train(self, mode: bool = True) -> Self:
        """The program's mode was fixed when it was exported, and it refuses to be told another."""
        self.training = mode
        return self

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        before, after = self._float, fn(torch.empty(0, dtype=self._float))

        def converted(argument: Any) -> Any:
            if isinstance(argument, torch.device):
                return after.device
            return after.dtype if argument is before else argument

        for part in _graphs(self.module):
            for node in part.graph.nodes:
                node.args, node.kwargs = torch.fx.node.map_aggregate(
                    (node.args, node.kwargs), converted
                )
            part.recompile()
        self._float = after.dtype
        return super()._apply(fn, recurse)


def load(call: Call) -> Loaded:
    # It is opened here, since PyTorch would judge a path by its ending.
    with (folder("model") / call.file).open("rb") as file:
        program = torch.export.load(file)
    if not program.example_inputs:
        raise FactoryError("it was saved without its example inputs. Export and save it again")
    args, kwargs = program.example_inputs
    leaves = zip(
        program.graph_signature.user_inputs, pytree.tree_leaves((args, kwargs)), strict=True
    )
    examples = {
        str(name): resized(leaf.detach().cpu(), sizes_for(str(name), call.sizes))
        for name, leaf in leaves
        if isinstance(leaf, torch.Tensor)
    }
    return Loaded(_Program(program.module(), args, kwargs), examples, by_keyword=False, sized=True)
