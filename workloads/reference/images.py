"""A case's two input batches of images, and those for calibration."""

from pathlib import Path

import numpy as np

from workloads.harness.tensors import Array

# ImageNet's channel statistics, which most published weights expect.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_STREAMS = ("a", "b", "calibration", "quality", "rotation")


def stream(which: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 1 + _STREAMS.index(which)])


def noise(which: str, count: int, size: int, seed: int) -> Array:
    return stream(which, seed).standard_normal((count, 3, size, size), np.float32)


def normalised(
    pixels: Array, mean: Array | float = _MEAN, deviation: Array | float = _DEVIATION
) -> Array:
    """8-bit pixels, channels last, as the fp32 values that a model takes."""
    return (pixels.astype(np.float32) / 255 - mean) / deviation


def batch(
    which: str,
    count: int,
    size: int,
    seed: int,
    photos: Path,
    mean: Array | float = _MEAN,
    deviation: Array | float = _DEVIATION,
) -> Array:
    """Normalised fp32 images, NCHW: the decoded photos if there are any, else seeded noise."""
    file = photos / f"{which}.npy"
    if file.exists():
        stored = np.load(file, mmap_mode="r")
        pixels = normalised(stored[np.arange(count) % len(stored)], mean, deviation)
        return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))
    return noise(which, count, size, seed)
