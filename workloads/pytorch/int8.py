"""int8 by PyTorch 2 Export quantisation: torchao marks the graph, and Inductor fuses it."""

import importlib
import platform
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from workloads.harness import program, recipe
from workloads.harness.adapter import Job, UnsupportedError
from workloads.harness.channel import folder
from workloads.probe.processor import int8_saturates
from workloads.pytorch import definition, stored_program

_QUANTISER = "torchao.quantization.pt2e.quantizer.x86_inductor_quantizer"
_CONVOLUTIONS = ("conv1d", "conv2d", "conv3d")
_ACTIVATION_PRODUCTS = ("matmul", "bmm")
_MATRIX_MULTIPLICATIONS = ("linear", "mm", *_ACTIVATION_PRODUCTS)


def _name(node: torch.fx.Node) -> str:
    return str(getattr(getattr(node.target, "overloadpacket", None), "__name__", ""))


def _flop(node: Any) -> int:
    """The FLOPs of a matrix multiplication or a convolution, and 0 for any other node."""
    if _name(node) not in _CONVOLUTIONS + _MATRIX_MULTIPLICATIONS:
        return 0
    x, weights = (operand.meta["val"] for operand in node.args[:2])
    terms = weights.numel() // weights.shape[0] if _name(node) in _CONVOLUTIONS else x.shape[-1]
    return int(2 * node.meta["val"].numel() * terms)


def _is_convolutional(graph: torch.fx.GraphModule) -> bool:
    """A transformer counts only if convolutions do most of its work, as in a detector."""
    nodes = list(graph.graph.nodes)
    names = [_name(node) for node in nodes]
    after_softmax = names[names.index("softmax") :] if "softmax" in names else []
    has_attention = "scaled_dot_product_attention" in names or any(
        name in _ACTIVATION_PRODUCTS for name in after_softmax
    )
    in_convolutions = sum(_flop(node) for node in nodes if _name(node) in _CONVOLUTIONS)
    return in_convolutions > (sum(map(_flop, nodes)) / 2 if has_attention else 0)


def _addmm_as_linear(graph: torch.fx.GraphModule) -> None:
    """Rewrites the dense layers of GPT-2 and its kin, which torchao would not recognise."""
    for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.addmm.default):
        bias, x, weights = node.args
        if weights.op != "get_attr" or len(weights.users) > 1 or node.kwargs:
            continue
        path, _, name = weights.target.rpartition(".")
        layer = graph.get_submodule(path)
        setattr(layer, name, torch.nn.Parameter(getattr(layer, name).T.contiguous(), False))
        node.target, node.args = torch.ops.aten.linear.default, (x, weights, bias)
    graph.recompile()


def _mark_dense_layers(graph: torch.fx.GraphModule) -> None:
    """torchao finds them by their origin, and so misses those inside MultiheadAttention."""
    for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.linear.default):
        node.meta["source_fn_stack"] = [(node.name, torch.nn.functional.linear)]


def _separate_calls(graph: torch.fx.GraphModule) -> None:
    """torchao fails on a layer that is called twice, as the ReLU of torchvision's ResNet is."""
    kinds = {f"{k.__module__}.{k.__name__}": k for k in (torch.nn.Conv2d, torch.nn.ReLU)}
    for node in graph.graph.nodes:
        modules = list(node.meta.get("nn_module_stack", {}).values())
        if node.op == "call_function" and modules and (kind := kinds.get(modules[-1][1])):
            node.meta["source_fn_stack"] = [(node.name, kind)]


def _spare_exact_products(graph: torch.fx.GraphModule) -> None:
    """torchao would quantise any product of two tensors, even of boxes in float64."""
    for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.mul.Tensor):
        if node.meta["val"].dtype != torch.float32:
            importlib.import_module(_QUANTISER)._annotate_nodes_not_quantize(node)


def _quantiser(is_dynamic: bool) -> Any:
    x86 = importlib.import_module(_QUANTISER)
    config = x86.get_default_x86_inductor_quantization_config(
        is_dynamic=is_dynamic, reduce_range=int8_saturates()
    )
    quantiser = x86.X86InductorQuantizer()
    if is_dynamic:
        # Inductor has dynamic kernels only for dense layers.
        return quantiser.set_function_type_qconfig(torch.nn.functional.linear, config)
    return quantiser.set_global(config)


def _quantise(job: Job, out: Path) -> None:
    """Quantises a convolutional network statically, and any other dynamically."""
    if platform.machine() != "x86_64":
        raise UnsupportedError("Fairlap quantises for PyTorch on x86 only")
    try:
        from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
    except ImportError:
        raise UnsupportedError("int8 needs torchao in this environment; install it") from None
    model = definition.find(job)
    # The fused layers of a transformer would hide their dense layers.
    torch.backends.mha.set_fastpath_enabled(False)
    with torch.no_grad():
        examples = model.examples(job)
        graph = torch.export.export(model.build(True), examples).module()
        _separate_calls(graph)
        _spare_exact_products(graph)
        _addmm_as_linear(graph)
        _mark_dense_layers(graph)
        is_dynamic = not _is_convolutional(graph)
        observed = prepare_pt2e(graph, _quantiser(is_dynamic))
        # A dynamic recipe needs one pass too, in which it observes the weights.
        for batch in job.calibration()[: 1 if is_dynamic else None]:
            observed(*(torch.from_numpy(batch[name]) for name in model.inputs))
        stored_program.save(torch.export.export(convert_pt2e(observed), examples), out)
    kind = "dynamic" if is_dynamic else "static"
    recipe.note(out, f"{kind}, by torchao's x86 quantiser, with weights per channel")


def load() -> torch.nn.Module:
    # Importing it teaches Inductor the quantised patterns.
    importlib.import_module(_QUANTISER)
    return stored_program.load(folder("converted")).module()


def share(model: torch.nn.Module, forward: Callable[[], object], least_flop: float) -> float:
    """The share of the FLOPs of matrix multiplications and convolutions that runs in int8.

    An operator that is marked for int8 still runs in fp32 if Inductor did not fuse it, so the int8
    kernels of one real pass are counted too. `least_flop` is a lower bound for the total, since
    fused attention and recurrent layers hide their FLOPs from the graph.
    """
    nodes = [node for node in model.graph.nodes if _flop(node)]
    total = sum(map(_flop, nodes))
    marked = [
        _flop(node)
        for node in nodes
        if all("dequantize" in str(operand.target) for operand in node.args[:2])
    ]
    with torch.autograd.profiler.profile() as profiler:
        forward()
    kernels = ("onednn::qconv", "onednn::qlinear")
    ran = sum(event.name.startswith(kernels) for event in profiler.function_events)
    # Which of them ran is not known, so the cheapest are assumed.
    return float(sum(sorted(marked)[:ran]) / max(total, least_flop)) if total else 0


if __name__ == "__main__":
    sys.exit(program.convert(_quantise))
