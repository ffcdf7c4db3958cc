"""The ways in which PyTorch is driven. The manifest names each combination."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

Forward = Callable[[], Any]


@dataclass(frozen=True)
class Settings:
    channels_last: bool = False
    cudnn_benchmark: bool = False
    # In a built-in model, apply Fairlap's rewrites.
    fold: bool = False
    # With them, run dense layers as 1x1 convolutions.
    pointwise: bool = False
    # In training, update all weights in one kernel.
    fused: bool = False
    # Hold weights and input in the case's precision, where autocast would convert them.
    cast: bool = False
    # Trace, freeze and optimize_for_inference.
    trace: bool = False
    # Keyword arguments of torch.compile; None to do without it.
    compile: dict[str, Any] | None = None
    # Capture a whole pass as one CUDA graph.
    cuda_graph: bool = False


@dataclass
class CompilerState:
    """What torch.compile has done so far. Dynamo's counters are the only place that tells."""

    graphs: int = 0
    skipped_captures: int = 0
    breaks: list[str] = field(default_factory=list)

    @classmethod
    def read(cls) -> "CompilerState":
        utils = sys.modules.get("torch._dynamo.utils")
        if utils is None:
            return cls()
        return cls(
            graphs=utils.counters["stats"]["unique_graphs"]
            if utils.counters["aot_autograd"]["ok"]
            else 0,
            skipped_captures=utils.counters["inductor"]["cudagraph_skips"],
            breaks=list(utils.counters["graph_break"]),
        )


def prepare(model: torch.nn.Module, inputs: Sequence[torch.Tensor], settings: Settings) -> Forward:
    """A callable that runs one pass over `inputs`, which keep their addresses for good."""
    module: Callable[..., Any] = model
    if settings.trace:
        traced = torch.jit.trace(model, tuple(inputs), check_trace=False)
        module = torch.jit.optimize_for_inference(torch.jit.freeze(traced))
    if settings.compile is not None:
        options = settings.compile.get("options", {})
        if options.get("freezing"):
            # Dynamo reads this too, before a compile's own options apply.
            from torch._inductor import config

            config.freezing = True
        module = torch.compile(model, **settings.compile)

    def forward() -> Any:
        return module(*inputs)

    return _captured(forward) if settings.cuda_graph else forward


def _captured(forward: Forward) -> Forward:
    # Compiling, autotuning and first allocations must be over, on a side stream, before capture.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(4):
            forward()
    torch.cuda.current_stream().wait_stream(side)
    torch.cuda.synchronize()

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = forward()
    return _Replay(graph, outputs, forward)


@dataclass(frozen=True)
class _Replay:
    graph: torch.cuda.CUDAGraph
    outputs: Any
    # The graph reads weights by address, so whatever owns them must live as long as it does.
    owner: Forward

    def __call__(self) -> Any:
        self.graph.replay()
        return self.outputs
