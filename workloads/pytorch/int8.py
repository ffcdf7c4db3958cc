"""int8 by PyTorch 2 Export quantisation: torchao marks the graph, and Inductor fuses it."""

import importlib
import platform
import sys
from collections.abc import Callable
from pathlib import Path

import torch

from workloads.harness import program
from workloads.harness.adapter import Job, UnsupportedError
from workloads.harness.channel import folder
from workloads.probe.processor import int8_saturates
from workloads.pytorch import definition

_FILE = "model.pt2"
_QUANTISER = "torchao.quantization.pt2e.quantizer.x86_inductor_quantizer"
_CONVOLUTIONS = ("conv1d", "conv2d", "conv3d")
_MATRIX_MULTIPLICATIONS = ("linear", "matmul", "bmm", "mm")


def _quantise(job: Job, out: Path) -> None:
    if platform.machine() != "x86_64":
        raise UnsupportedError("Fairlap quantises for PyTorch on x86 only")
    try:
        from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
    except ImportError:
        raise UnsupportedError("int8 needs torchao in this environment; install it") from None
    x86, model = importlib.import_module(_QUANTISER), definition.find(job)
    config = x86.get_default_x86_inductor_quantization_config(reduce_range=int8_saturates())
    with torch.no_grad():
        examples = model.examples(job)
        graph = torch.export.export(model.build(True), examples).module()
        observed = prepare_pt2e(graph, x86.X86InductorQuantizer().set_global(config))
        for batch in job.calibration():
            observed(*(torch.from_numpy(batch[name]) for name in model.inputs))
        torch.export.save(torch.export.export(convert_pt2e(observed), examples), out / _FILE)


def load() -> torch.nn.Module:
    # Importing it teaches Inductor the quantised patterns.
    importlib.import_module(_QUANTISER)
    return torch.export.load(folder("converted") / _FILE).module()


def share(model: torch.nn.Module, forward: Callable[[], object], least_flop: float) -> float:
    """The share of the FLOPs of matrix multiplications and convolutions that runs in int8.

    An operator that is marked for int8 still runs in fp32 if Inductor did not fuse it, so the int8
    kernels of one real pass are counted too. `least_flop` is a lower bound for the total, since
    fused attention and recurrent layers hide their FLOPs from the graph.
    """
    marked, total = [], 0
    for node in model.graph.nodes:
        name = getattr(getattr(node.target, "overloadpacket", None), "__name__", "")
        if name in _CONVOLUTIONS + _MATRIX_MULTIPLICATIONS:
            x, weights = (operand.meta["val"] for operand in node.args[:2])
            terms = weights.numel() // weights.shape[0] if name in _CONVOLUTIONS else x.shape[-1]
            total += (flop := 2 * node.meta["val"].numel() * terms)
            if all("dequantize" in str(operand.target) for operand in node.args[:2]):
                marked.append(flop)
    with torch.autograd.profiler.profile() as profiler:
        forward()
    kernels = ("onednn::qconv", "onednn::qlinear")
    ran = sum(event.name.startswith(kernels) for event in profiler.function_events)
    # Which of them ran is not known, so the cheapest are assumed.
    return float(sum(sorted(marked)[:ran]) / max(total, least_flop)) if total else 0


if __name__ == "__main__":
    sys.exit(program.convert(_quantise))
