"""Photos decoded by Pillow and batched by PyTorch's DataLoader, as torchvision's folders are."""

import itertools
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader

from workloads.harness import photos
from workloads.harness.adapter import Job, ReadBack


class _Photos(torch.utils.data.Dataset):
    def __init__(self, size: int) -> None:
        self._files, self._size = photos.files(), (size, size)

    def __getitem__(self, number: int) -> torch.Tensor:
        with Image.open(self._files[number]) as photo:
            cropped = photo.crop(photos.box(*photo.size)).convert("RGB")
        return torch.from_numpy(np.array(cropped.resize(self._size, Image.Resampling.BILINEAR)))


class PyTorchLoader(photos.Loader):
    def __init__(self, job: Job) -> None:
        # The DataLoader gives each of its workers one thread, so the main process gets one too.
        torch.set_num_threads(1)
        self._job = job
        self.load(job.inputs("a"))

    def pipeline(self, order: list[list[int]]) -> Any:
        self._loader = DataLoader(
            _Photos(self._job.image_size or 0),
            batch_sampler=itertools.cycle(order),
            num_workers=self._job.workers,
        )
        return iter(self._loader)

    def read_back(self) -> ReadBack:
        version, device = str(torch.__version__), self.latest.device.type
        return ReadBack(version, device, "fp32", self._loader.num_workers, self._job.path)
