"""Drives OpenVINO by one request at a time, or by a queue of them over several streams."""

import json
from pathlib import Path

import openvino as ov

from workloads.harness.adapter import Job, Profile, ReadBack
from workloads.harness.channel import folder
from workloads.harness.tensors import Tensors, as_output
from workloads.interchange import work
from workloads.openvino import compilation


class OpenVinoAdapter:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._file = folder("converted") / "model.xml"
        with job.compiling():
            self._model = compilation.compiled(self._file, job)
        self._names = json.loads((folder("converted") / "outputs.json").read_text(encoding="utf-8"))
        self._flop = compilation.flop_by_precision(self._model)
        self._queue = ov.AsyncInferQueue(self._model) if job.settings.get("queue") else None
        self._requests = list(self._queue or [self._model.create_infer_request()])
        self._latest = 0
        self.in_flight = len(self._requests)
        self._on_host: Tensors | None = None
        self.load(job.inputs("a"))

    def load(self, inputs: Tensors) -> None:
        if self._job.host_inputs:
            # An inference request copies the inputs that it is handed in each pass.
            self._on_host = inputs
            return
        for request in self._requests:
            for name, values in inputs.items():
                request.get_tensor(name).data[...] = values

    def forward(self) -> None:
        self.forward_on(self._on_host)

    def forward_on(self, inputs: Tensors | None) -> None:
        """Starts a pass on a copy of these inputs, or with None on those that were loaded."""
        if self._queue:
            self._latest = self._queue.get_idle_request_id()
            self._queue.start_async(inputs)
        else:
            self._requests[0].infer(inputs, share_outputs=True)

    def synchronize(self) -> None:
        if self._queue:
            self._queue.wait_all()

    def outputs(self) -> Tensors:
        tensors = self._requests[self._latest].output_tensors
        return {n: as_output(tensor.data) for n, tensor in zip(self._names, tensors, strict=True)}

    def read_back(self) -> ReadBack:
        flop, model = self._flop, self._model
        return ReadBack(
            version=ov.__version__.partition("-")[0],
            device="+".join(model.get_property("EXECUTION_DEVICES")).lower(),
            precision=compilation.precision(model, flop),
            threads=model.get_property("INFERENCE_NUM_THREADS"),
            path=self._job.path,
            # Fused attention is not listed as a matrix multiplication, so it counts as not int8.
            int8_share=flop["int8"] / max(flop.total(), work.flop()) if flop["int8"] else None,
        )

    def profile(self, folder: Path, passes: int) -> Profile:
        request = compilation.compiled(
            self._file, self._job, PERF_COUNT="YES"
        ).create_infer_request()
        for _ in range(passes):
            request.infer(self._job.inputs("a"))
        recorded, layers = Profile("layers.json"), []
        for layer in request.profiling_info:
            # The counters give the mean of a pass.
            if seconds := layer.real_time.total_seconds():
                recorded.add(f"{layer.node_type} ({layer.exec_type})", seconds * passes, passes)
                about = {"name": layer.node_name, "type": layer.node_type}
                layers.append(about | {"kernel": layer.exec_type, "seconds": seconds})
        (folder / recorded.trace).write_text(json.dumps(layers, indent=1), encoding="utf-8")
        return recorded
