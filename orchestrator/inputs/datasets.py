"""`--dataset`: finding the source of images, and decoding a fixture's batches from it."""

import shutil
from pathlib import Path
from typing import Protocol

from numpy.lib.format import open_memmap
from PIL import Image, ImageOps

from orchestrator.domain.errors import UsageError, unknown
from orchestrator.inputs import cifar, drawing
from orchestrator.inputs.labels import Numbering
from orchestrator.inputs.photos import Photos
from orchestrator.runtimes.runtime import Workspace
from orchestrator.store import hostpaths

SYNTHETIC = "synthetic"
BUILT_IN = (SYNTHETIC, *cifar.RELEASES)
# Enough for both input batches at the usual sizes; larger batches repeat images. The number is
# fixed, so that a case's input does not depend on which other batch sizes are in the run.
_MOST_IMAGES = 512
_MOST_JUDGED = 256


class Dataset(Protocol):
    name: str
    sha256: str
    labels: list[str]
    # What was left out, for the user to read.
    notes: list[str]

    @property
    def classes(self) -> int | None: ...

    def image(self, index: int, size: int) -> Image.Image: ...

    def numberings(self) -> list[Numbering]: ...

    def truth(self, classes: int) -> list[int] | None:
        """Each image's true class, or None if the labels do not suit that many `classes`."""


def built_in_name(given: str) -> str | None:
    name = given.lower().replace("-", "").replace("_", "")
    return name if name in BUILT_IN else None


def find(given: str, workshop: Workspace, as_files: bool = False) -> Dataset | None:
    """Finds the data set, or returns None for synthetic input.

    `as_files` means that the loader task needs the images as encoded files.
    """
    if given == SYNTHETIC:
        return None
    if as_files and (given in cifar.RELEASES or cifar.on_disk(hostpaths.reach(given), given, 1)):
        raise UsageError(
            "--task loader decodes files, and CIFAR has none. Give a folder of photos."
        )
    path = cifar.download(given, workshop) if given in cifar.RELEASES else hostpaths.reach(given)
    if not path.exists():
        hint = unknown("data set", path.name, (*BUILT_IN, "FOLDER"))
        raise UsageError(f"--dataset: {given} does not exist; {hint}")
    return cifar.on_disk(path, given, _MOST_IMAGES) or Photos(path, given, _MOST_IMAGES)


def quality_count(dataset: Dataset) -> int:
    """The number of images on which quality is judged. None is held out for calibration."""
    return min(len(dataset.labels) - drawing.held_out(len(dataset.labels)), _MOST_JUDGED)


def _order(dataset: Dataset, which: str, count: int) -> list[int]:
    """The distinct images in the first `count` rows of an input."""
    numbers = list(range(len(dataset.labels)))
    if which == "calibration":
        numbers = numbers[-drawing.held_out(len(numbers)) :]
    first = {"b": (len(numbers) + 1) // 2, "calibration": -count}.get(which, 0)
    return [numbers[(first + row) % len(numbers)] for row in range(min(count, len(numbers)))]


def write_batches(dataset: Dataset, batches: dict[str, int], size: int, folder: Path) -> None:
    """One file of 8-bit NHWC pixels for each of `a`, `b`, `calibration` and `quality`."""
    orders = {which: _order(dataset, which, count) for which, count in batches.items()}
    for which, order in orders.items():
        shape = (batches[which], size, size, 3)
        pixels = open_memmap(folder / f"{which}.npy", "w+", "uint8", shape)
        for row, number in enumerate(order):
            image = dataset.image(number, size)
            # Input b is mirrored, so that it differs from a in every row even if the folder holds
            # one photo.
            pixels[row :: len(order)] = ImageOps.mirror(image) if which == "b" else image
        pixels.flush()
    drawing.describe(folder, dataset.name, dataset.labels, dataset.numberings(), orders, {})


def copy_files(dataset: Dataset, folder: Path) -> None:
    """Copies the photos without decoding them, for the loader task."""
    assert isinstance(dataset, Photos)
    folder.mkdir()
    for number, file in enumerate(dataset.files):
        shutil.copyfile(file, folder / f"{number:04d}")
