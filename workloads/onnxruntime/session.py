"""A session whose inputs and outputs stay on the device."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import onnxruntime as ort

from workloads.harness.adapter import Job, UnsupportedError
from workloads.harness.tensors import Tensors, as_output

CUDA = "CUDAExecutionProvider"
_MISSING_OPERATOR_PATTERNS = (
    r"Could not find an implementation for ([\w.:]+)",
    r"([\w.:]+)\(-?\d+\) is not a registered function/op",
    r"No Op registered for (\w+)",
)


def _opened(model: str | bytes, job: Job, trace: Path | None) -> ort.InferenceSession:
    options, providers = ort.SessionOptions(), [("CPUExecutionProvider", {})]  # type: ignore[var-annotated]
    options.intra_op_num_threads = job.threads
    if job.precision != "int8":
        # By default it rounds the activations to 8 bits wherever a file's weights are in 8 or 4.
        options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    if not job.settings.get("optimise", True):
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    if trace:
        options.enable_profiling, options.profile_file_prefix = True, str(trace)
    if job.device == "cuda":
        if CUDA not in ort.get_available_providers():
            raise RuntimeError(f"ONNX Runtime {ort.__version__} finds no CUDA device")
        # Loads CUDA and cuDNN from their wheels.
        ort.preload_dlls()
        tf32 = {"use_tf32": str(int(job.precision != "fp32-strict"))}
        providers.insert(0, (CUDA, tf32 | job.settings.get("cuda", {})))
    try:
        session = ort.InferenceSession(model, options, providers, enable_fallback=False)
    except Exception as error:
        if match := next(
            filter(None, (re.search(o, str(error)) for o in _MISSING_OPERATOR_PATTERNS)), None
        ):
            raise UnsupportedError(f"ONNX Runtime cannot run the operator {match[1]}") from error
        raise
    if job.device == "cuda" and CUDA not in session.get_providers():
        raise RuntimeError(f"ONNX Runtime {ort.__version__} finds no CUDA device")
    return session


def without_graph(job: Job) -> Job:
    """The job without a CUDA graph, since a profiler sees no operators in a replayed graph."""
    cuda = job.settings.get("cuda", {}) | {"enable_cuda_graph": "0"}
    return replace(job, settings=job.settings | {"cuda": cuda})


class Bound:
    def __init__(
        self, model: str | bytes, inputs: Tensors, job: Job, trace: Path | None = None
    ) -> None:
        """If `trace` is given, passes are profiled into a file whose name begins with it."""
        self.session = session = _opened(model, job, trace)
        self._binding = binding = session.io_binding()
        self._cuda = job.device == "cuda"
        self._inputs = {
            name: ort.OrtValue.ortvalue_from_numpy(values.copy(), job.device)
            for name, values in inputs.items()
        }
        self._names = [output.name for output in session.get_outputs()]
        self._captures = job.settings.get("cuda", {}).get("enable_cuda_graph") == "1"
        self._bind(outputs=True)
        uncaptured = ort.RunOptions()
        uncaptured.add_run_config_entry("gpu_graph_id", "-1")
        session.run_with_iobinding(binding, uncaptured)
        queued = ort.RunOptions()
        queued.add_run_config_entry("disable_synchronize_execution_providers", "1")
        self.forward = partial(session.run_with_iobinding, binding, queued if self._cuda else None)

    def _bind(self, outputs: bool) -> None:
        """The next pass allocates the outputs, which then keep their addresses and shapes."""
        # Binding copies an input that only the CPU reads.
        for name, value in self._inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        for name in self._names if outputs else ():
            self._binding.bind_output(name, "cuda" if self._cuda else "cpu")

    def load(self, inputs: Tensors, keep_outputs: bool = False) -> None:
        for name, values in inputs.items():
            self._inputs[name].update_inplace(values)
        # Another input may give outputs of another shape, but not under a CUDA graph.
        self._bind(outputs=not (keep_outputs or self._captures))
        self._binding.synchronize_inputs()

    def from_host(self, inputs: Tensors) -> None:
        """Waits for the previous pass to read its input, then copies this one and starts a pass."""
        self.synchronize()
        self.load(inputs, keep_outputs=True)
        self.forward()

    def synchronize(self) -> None:
        if self._cuda:
            self._binding.synchronize_outputs()

    def outputs(self) -> Tensors:
        named_outputs = zip(self._names, self._binding.copy_outputs_to_cpu(), strict=True)
        return {name: as_output(values) for name, values in named_outputs}
