"""Makes the fixture for multiplying two square matrices."""

from pathlib import Path

import numpy as np

from workloads.harness.tensors import Tensors
from workloads.reference import images
from workloads.reference.arithmetic import EXACT, Arithmetic, rounded
from workloads.reference.subject import Request, Subject


class Product(Subject):
    about = "NumPy's matrix multiplication, in float64"

    def __init__(self, request: Request, source: Path, shared: Path) -> None:
        self._size, self._seed = request.size or 0, request.seed

    def inputs(self, which: str, batches: int) -> list[Tensors]:
        random, shape = images.stream(which, self._seed), (self._size, self._size)
        return [
            {n: random.standard_normal(shape, np.float32) for n in "xy"} for _ in range(batches)
        ]

    def forward(self, inputs: Tensors, arithmetic: Arithmetic) -> Tensors:
        if arithmetic is EXACT:
            return {"product": inputs["x"].astype(np.float64) @ inputs["y"].astype(np.float64)}
        product = np.matmul(*arithmetic.operands("product", inputs["x"], inputs["y"], None))
        return {"product": rounded(product, arithmetic.stored) if arithmetic.stored else product}

    def flop(self, inputs: Tensors) -> float:
        return 2 * self._size**3


subject = Product
