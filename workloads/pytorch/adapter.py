"""Puts a model and its input on the device, and reads back what PyTorch did with them."""

import importlib
from contextlib import ExitStack, nullcontext
from typing import Any

import torch

from workloads.harness.adapter import Job, ReadBack
from workloads.harness.tensors import Tensors
from workloads.pytorch.paths import CompilerState, Settings, prepare

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


class PyTorchAdapter:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._settings = settings = Settings(**job.settings)
        self._cuda = job.device == "cuda"
        if self._cuda and not torch.cuda.is_available():
            raise RuntimeError(f"PyTorch {torch.__version__} finds no CUDA device")
        torch.set_num_threads(job.threads)
        torch.backends.cudnn.benchmark = settings.cudnn_benchmark
        if self._cuda:
            torch.backends.cudnn.allow_tf32 = True
            torch.backends.cuda.matmul.allow_tf32 = True

        # Entered once, for the worker's life, so that no pass pays for it.
        self._modes = ExitStack()
        self._modes.enter_context(torch.no_grad())
        dtype = _DTYPES[job.precision]
        if dtype != torch.float32 and not settings.cast:
            self._modes.enter_context(torch.autocast(job.device, dtype))
        placement: dict[str, Any] = {
            "device": job.device,
            "dtype": dtype if settings.cast else torch.float32,
            "memory_format": (
                torch.channels_last if settings.channels_last else torch.preserve_format
            ),
        }
        definition = importlib.import_module(f"workloads.pytorch.models.{job.model}")
        model = definition.build(job.weights(), settings.fold).eval().to(**placement)
        self._names = definition.OUTPUTS
        self._inputs = {
            name: torch.from_numpy(values).to(**placement)
            for name, values in job.inputs("a").items()
        }
        compiles = settings.trace or settings.cuda_graph or settings.compile is not None
        with job.compiling() if compiles else nullcontext():
            self._forward = prepare(model, list(self._inputs.values()), settings)
            if settings.compile is not None:
                # torch.compile does its work in the first call.
                self._forward()
                self.synchronize()
        self._latest: Any = None
        self._graphs_when_warm: int | None = None

    def load(self, inputs: Tensors) -> None:
        for name, values in inputs.items():
            self._inputs[name].copy_(torch.from_numpy(values))

    def forward(self) -> None:
        self._latest = self._forward()

    def synchronize(self) -> None:
        if self._cuda:
            torch.cuda.synchronize()

    def _tensors(self) -> tuple[torch.Tensor, ...]:
        return self._latest if isinstance(self._latest, tuple) else (self._latest,)

    def outputs(self) -> Tensors:
        return {
            name: tensor.float().cpu().numpy()
            for name, tensor in zip(self._names, self._tensors(), strict=True)
        }

    def read_back(self) -> ReadBack:
        output = self._tensors()[0]
        precisions = {dtype: name for name, dtype in _DTYPES.items()}
        path, warnings = self._path_taken()
        return ReadBack(
            version=str(torch.__version__),
            device=output.device.type,
            precision=precisions.get(output.dtype, str(output.dtype)),
            threads=torch.get_num_threads(),
            path=path,
            tf32=output.is_cuda and torch.backends.cudnn.allow_tf32,
            warnings=warnings,
        )

    def _path_taken(self) -> tuple[str, list[str]]:
        path = self._job.path
        if self._settings.compile is None:
            return path, []
        state, warnings = CompilerState.read(), []
        if state.graphs == 0:
            return "eager", [f"torch.compile compiled nothing, so {path} ran eagerly; see the log"]
        if self._graphs_when_warm is None:
            self._graphs_when_warm = state.graphs
        if state.graphs > self._graphs_when_warm:
            warnings.append("torch.compile recompiled while timed; TORCH_LOGS=recompiles says why")
        if state.breaks:
            warnings.append("torch.compile split the graph; TORCH_LOGS=graph_breaks says where")
        if self._cuda and state.skipped_captures:
            path += "-uncaptured"
            warnings.append("torch.compile skipped CUDA graph capture; the log says why")
        return path, warnings
