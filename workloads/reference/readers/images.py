"""Images, turned into a model's input by its own processor, or else as is usual for ImageNet."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from workloads.harness.tensors import Array, Tensors
from workloads.reference import images
from workloads.reference.samples import Drawn, described_inputs
from workloads.reference.subject import RefusalError, Request

# ImageNet's convention: the central 224 pixels of a short side of 256.
_CROP = 0.875

# Turns one image into its values, channels first.
Transform = Callable[[Image.Image], Array]


def _fitted(image: Image.Image, size: tuple[int, int], crop: float = 1) -> Image.Image:
    """The image's centre, at this height and width."""
    return ImageOps.fit(image, size[::-1], Image.Resampling.BICUBIC, bleed=(1 - crop) / 2)


def _by_transformers(folder: Path, size: tuple[int, int], trusted: bool) -> Transform:
    # The top-level name is a placeholder where torchvision is missing, as it is for an ONNX file.
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(
        folder, local_files_only=True, trust_remote_code=trusted
    )

    def transform(image: Image.Image) -> Array:
        values = np.asarray(processor(images=image)["pixel_values"][0])
        if values.shape[-2:] == size:
            return values
        # The model is run at another size than the processor's, or the processor keeps each
        # image's proportions, as a detector's does.
        unsized = {"do_resize": False} | {
            step: False for step in ("do_center_crop", "do_pad") if getattr(processor, step, None)
        }
        return np.asarray(processor(images=_fitted(image, size), **unsized)["pixel_values"][0])

    return transform


def _by_timm(folder: Path, channels: int, size: tuple[int, int]) -> Transform:
    from timm.data import create_transform, resolve_data_config

    stored = json.loads((folder / "config.json").read_bytes())["pretrained_cfg"]
    config = resolve_data_config({"input_size": (channels, *size)}, pretrained_cfg=stored)
    transform = create_transform(**config)
    return lambda image: np.asarray(transform(image))


def _plainly(image: Image.Image, size: tuple[int, int], dtype: np.dtype[np.generic]) -> Array:
    pixels: Array = np.atleast_3d(np.asarray(_fitted(image, size, _CROP)))
    if dtype.kind == "f":
        pixels = images.normalised(pixels) if image.mode == "RGB" else pixels / 255
    return pixels.transpose(2, 0, 1)


def _is_image(example: Array, batch: int) -> bool:
    shape = example.shape
    return len(shape) == 4 and shape[0] == batch and not {1, 3}.isdisjoint((shape[1], shape[3]))


class ImageReader:
    def __init__(self, like: Tensors, request: Request, drawn: Drawn, source: Path) -> None:
        assert request.data
        self.notes: list[str] = []
        self.per_batch, self._folder = request.batch, source / "user-data"
        names = [name for name, values in like.items() if _is_image(values, request.batch)]
        if not names:
            raise RefusalError(
                "--inputs holds images, and the model takes no batch of images with 1 or 3 "
                f"channels: its inputs are {described_inputs(like)}. Give it arrays in an .npz file"
            )
        self._name = "pixel_values" if "pixel_values" in names else names[0]
        example = like[self._name]
        self._is_channels_last = example.shape[1] not in (1, 3) or (
            example.shape[1] == 1 and example.shape[3] == 3
        )
        shape = (np.moveaxis(example, 3, 1) if self._is_channels_last else example).shape
        channels, size = shape[1], (shape[2], shape[3])
        self._mode = "RGB" if channels == 3 else "L"
        # No image is padded, so a mask of the real pixels covers them all.
        self._mask = {name: np.ones_like(like[name]) for name in like if name == "pixel_mask"}
        folder, library = source / "user-processor", request.data["library"]
        if library == "timm":
            self._transform = _by_timm(folder, channels, size)
        elif library and example.dtype.kind == "f":
            self._transform = _by_transformers(folder, size, request.data["trust_remote_code"])
        else:
            self._transform = partial(_plainly, size=size, dtype=example.dtype)
            if example.dtype.kind == "f":
                scaling = "ImageNet's mean and deviation" if channels == 3 else "dividing by 255"
                self.notes.append(
                    f"The model has no processor, so its images are normalised by {scaling}. If it "
                    "expects other values, give them in an .npz file."
                )

    def _values(self, number: int) -> Array:
        with Image.open(self._folder / str(number)) as stored:
            return self._transform(ImageOps.exif_transpose(stored).convert(self._mode))

    def batch(self, numbers: list[int]) -> Tensors:
        distinct = {number: self._values(number) for number in set(numbers)}
        pixels = np.stack([distinct[number] for number in numbers])
        pixels = np.moveaxis(pixels, 1, 3) if self._is_channels_last else pixels
        return {self._name: pixels} | self._mask


# The orchestrator has checked each image against its own limits.
Image.MAX_IMAGE_PIXELS = None
reader = ImageReader
