"""A model that Fairlap ships, as a fixture's subject."""

import importlib
from pathlib import Path

import numpy as np
import torch

from workloads.harness import tensors
from workloads.harness.tensors import Tensors
from workloads.reference import images, torch_arithmetic, weights_file
from workloads.reference.arithmetic import EMULATED, EXACT, Arithmetic
from workloads.reference.subject import Request, image_batches


def _cast(values: Tensors, dtype: torch.dtype) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array).to(dtype) for name, array in values.items()}


class BuiltIn:
    about = f"plain operations in PyTorch {torch.__version__.partition('+')[0]}, in float64"

    def __init__(self, request: Request, source: Path, shared: Path) -> None:
        torch.set_grad_enabled(False)
        self._request, self._source = request, source
        self._model = importlib.import_module(f"workloads.models.{request.model}.reference")
        if (source / "weights").exists():
            weights = weights_file.load(request.model, source / "weights")
        else:
            count, size = request.calibration_batch, request.image_size or 0
            sample = images.batch("calibration", count, size, request.seed, source)
            weights = self._model.seeded_weights(
                np.random.default_rng([request.seed, 0]),
                request.classes,
                _cast({"images": sample}, torch.float64),
            )
        tensors.write(shared / "weights.safetensors", weights)
        self._weights = {dtype: _cast(weights, dtype) for dtype in (torch.float32, torch.float64)}

    def inputs(self, which: str, batches: int) -> list[Tensors]:
        return image_batches("images", which, batches, self._request, self._source)

    def forward(self, inputs: Tensors, arithmetic: Arithmetic, faulty: bool = False) -> Tensors:
        dtype = torch.float64 if arithmetic is EXACT else torch.float32
        found = self._model.forward(self._weights[dtype], _cast(inputs, dtype), arithmetic, faulty)
        return {name: values.numpy() for name, values in found.items()}

    def faulty(self, inputs: Tensors) -> Tensors:
        return self.forward(inputs, EMULATED["fp32"], faulty=True)

    def flop(self, inputs: Tensors) -> float:
        return torch_arithmetic.flop(lambda: self.forward(inputs, EMULATED["fp32"]))
