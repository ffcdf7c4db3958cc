"""Makes the fixture for decoding and batching photos.

An input is the order of the photos, with one column of photo numbers for each batch. The last batch
is the one that is checked.
"""

import json
import math
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from workloads.harness import photos
from workloads.harness.tensors import Array, Tensors
from workloads.reference import images
from workloads.reference.arithmetic import Arithmetic
from workloads.reference.subject import RefusalError, Request, Subject

# Synthetic photos have about the size in pixels and in bytes of a typical ImageNet photo.
_SYNTHETIC_COUNT, _WIDTH, _HEIGHT, _QUALITY = 64, 500, 375, 90


def _write_synthetic_photos(folder: Path, random: np.random.Generator) -> None:
    for number in range(_SYNTHETIC_COUNT):
        coarse = Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8))
        smooth = np.asarray(coarse.resize((_WIDTH, _HEIGHT), Image.Resampling.BICUBIC))
        grainy = (smooth + random.normal(0, 12, (_HEIGHT, _WIDTH, 1))).clip(0, 255)
        Image.fromarray(grainy.astype(np.uint8)).save(folder / f"{number}.jpg", quality=_QUALITY)


def _is_plain(file: Path) -> bool:
    """Whether every loader decodes it to the same pixels."""
    with Image.open(file) as photo:
        return photo.format in ("JPEG", "PNG") and photo.mode in ("RGB", "RGBA", "L")


class Loading(Subject):
    about = "Pillow's decoding, resized in float64"

    def __init__(self, request: Request, source: Path, shared: Path) -> None:
        self._request, folder = request, source / "photos"
        if not folder.exists():
            folder.mkdir()
            _write_synthetic_photos(folder, np.random.default_rng([request.seed, 0]))
        usable = enumerate(filter(_is_plain, sorted(folder.iterdir())))
        self._files = [file.rename(shared / f"photo-{n:04d}{file.suffix}") for n, file in usable]
        if len(self._files) < 2:
            raise RefusalError("a loader needs two or more JPEG or 8-bit PNG files. Add some")
        (shared / photos.LIST).write_text(
            json.dumps([file.name for file in self._files]), encoding="utf-8"
        )

    def inputs(self, which: str, batches: int) -> list[Tensors]:
        request, count = self._request, len(self._files)
        shape = request.batch, math.ceil(count / request.batch)
        # Input b is the order of input a, shifted by one photo.
        shift = 1 if which == "b" else 0
        numbers = np.roll(images.stream("a", request.seed).permutation(count), shift)
        return [{"order": np.resize(numbers, shape[::-1]).T}]

    def _pixels(self, file: Path) -> Array:
        with Image.open(file) as photo:
            cropped = np.array(photo.convert("RGB").crop(photos.box(*photo.size)), np.float64)
        resized = torch.nn.functional.interpolate(
            torch.from_numpy(cropped).permute(2, 0, 1)[None],
            self._request.image_size,
            mode="bilinear",
            antialias=True,
        )
        return np.asarray(resized[0].permute(1, 2, 0).numpy())

    def forward(self, inputs: Tensors, arithmetic: Arithmetic) -> Tensors:
        return {"images": np.stack([self._pixels(self._files[n]) for n in inputs["order"][:, -1]])}


subject = Loading
