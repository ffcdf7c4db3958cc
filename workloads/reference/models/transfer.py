"""Makes the fixture for copying data between the host and a device."""

from pathlib import Path

import numpy as np

from workloads.harness.tensors import Tensors
from workloads.reference import images
from workloads.reference.arithmetic import Arithmetic
from workloads.reference.subject import Request, Subject


class Copy(Subject):
    about = "the data that was copied"

    def __init__(self, request: Request, source: Path, shared: Path) -> None:
        self._count, self._seed = (request.size or 0) // 4, request.seed

    def inputs(self, which: str, batches: int) -> list[Tensors]:
        return [{"data": images.stream(which, self._seed).standard_normal(self._count, np.float32)}]

    def forward(self, inputs: Tensors, arithmetic: Arithmetic) -> Tensors:
        return inputs


subject = Copy
