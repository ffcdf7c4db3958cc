"""Drives ONNX Runtime as a path's settings say, and reads back what it did."""

from functools import partial
from pathlib import Path

import onnxruntime as ort

from workloads.harness.adapter import Job, Profile, ReadBack
from workloads.harness.channel import folder
from workloads.harness.tensors import Tensors
from workloads.interchange import work
from workloads.onnxruntime import trace
from workloads.onnxruntime.session import CUDA, Bound, without_graph


class OnnxRuntimeAdapter:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._file = str(folder("converted") / "model.onnx")
        with job.compiling():
            bound = Bound(self._file, job.inputs("a"), job, folder("out") / "first-pass")
            # From here on the profiler is off.
            self._first_pass_steps = trace.steps(Path(bound.session.end_profiling()))
        self._session = bound.session
        self.forward, self.synchronize = bound.forward, bound.synchronize
        self.outputs, self._bound = bound.outputs, bound
        self._on_host = job.inputs("a") if job.host_inputs else None
        if self._on_host:
            self.forward = partial(bound.from_host, self._on_host)

    def load(self, inputs: Tensors) -> None:
        if self._on_host:
            self._on_host.update(inputs)
        else:
            self._bound.load(inputs)

    def read_back(self) -> ReadBack:
        provider, precision = trace.most_work(self._first_pass_steps)
        share = trace.int8_share(self._first_pass_steps, work.flop())
        cuda = self._session.get_provider_options().get(CUDA, {})
        stray = sorted(
            {step.operator for step in self._first_pass_steps if step.provider != provider}
        )
        return ReadBack(
            version=ort.__version__,
            device="cuda" if provider == CUDA else "cpu",
            precision="int8" if (share or 0) > 0.5 else precision,
            threads=self._session.get_session_options().intra_op_num_threads,
            path=self._job.path,
            tf32=cuda.get("use_tf32") == "1",
            warnings=[f"ONNX Runtime ran {', '.join(stray)} on another device"] if stray else [],
            int8_share=share,
        )

    def profile(self, folder: Path, passes: int) -> Profile:
        job = without_graph(self._job)
        bound = Bound(self._file, job.inputs("a"), job, folder / "profile")
        for _ in range(passes):
            bound.forward()
        bound.synchronize()
        recorded = Profile("trace.json")
        ran = trace.steps(Path(bound.session.end_profiling()).rename(folder / recorded.trace))
        # Skip the first pass, which only set the session up.
        for step in ran[len(ran) // (passes + 1) :]:
            recorded.add(step.operator, step.seconds)
        return recorded
