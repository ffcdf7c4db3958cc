"""Copies between the host's memory and the device's, into a tensor that is already there."""

import torch

from workloads.harness.adapter import Job, ReadBack
from workloads.harness.tensors import Tensors
from workloads.pytorch import precision
from workloads.pytorch.events import EventTimer


class PyTorchTransfer:
    def __init__(self, job: Job) -> None:
        precision.set_up(job)
        self._job, copy, given = job, job.copy or "", job.inputs("a")
        self._pinned = "pinned" in copy
        host = torch.zeros(given["data"].shape, pin_memory=self._pinned)
        if host.is_pinned() != self._pinned:
            raise RuntimeError("PyTorch did not pin the memory")
        self._device = torch.zeros_like(host, device=job.device, pin_memory=False)
        back = copy.startswith("device")
        self._source, self._target = (self._device, host) if back else (host, self._device)
        self.device_timer = EventTimer() if self._device.is_cuda else None
        self.load(given)

    def load(self, inputs: Tensors) -> None:
        self._source.copy_(torch.from_numpy(inputs["data"]))

    def forward(self) -> None:
        self._target.copy_(self._source, non_blocking=self._pinned)

    def synchronize(self) -> None:
        if self._device.is_cuda:
            torch.cuda.synchronize()

    def outputs(self) -> Tensors:
        return {"data": self._target.cpu().numpy()}

    def read_back(self) -> ReadBack:
        version, device = str(torch.__version__), self._device.device.type
        return ReadBack(version, device, "fp32", torch.get_num_threads(), self._job.path)
