"""Seeded volumes in place of MRI scans."""

import numpy as np

from workloads.harness.tensors import Tensors
from workloads.models.spec import Spec

# The number of regions of even brightness along each side.
_REGIONS = 8


def draw(spec: Spec, count: int, random: np.random.Generator) -> Tensors:
    """Every modality shows the same regions, at a contrast of its own and under its own noise.

    Noise alone would give all volumes the same statistics, which would hide a norm that takes its
    statistics from the wrong volume.
    """
    modalities = spec.config["modalities"]
    regions = random.standard_normal((count, 1, *[_REGIONS] * 3), np.float32)
    for axis, side in enumerate(spec.sides, 2):
        regions = regions.take(np.arange(side) * _REGIONS // side, axis)
    contrast = random.uniform(-0.95, 0.95, (count, modalities, 1, 1, 1)).astype(np.float32)
    volumes = random.standard_normal((count, modalities, *spec.sides), np.float32)
    # nnU-Net scales each modality to a variance of 1.
    volumes *= np.sqrt(1 - contrast**2)
    volumes += contrast * regions
    return {"volumes": volumes}
