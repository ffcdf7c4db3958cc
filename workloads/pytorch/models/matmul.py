"""The multiplication of two matrices."""

import torch

from workloads.harness.adapter import Job


class _MatrixMultiplication(torch.nn.Module):
    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return x @ y


def names() -> tuple[list[str], list[str]]:
    return ["x", "y"], ["product"]


def build(job: Job, fold: bool) -> torch.nn.Module:
    return _MatrixMultiplication()
