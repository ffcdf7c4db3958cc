"""A folder of photos as a source of images."""

import os
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from orchestrator.domain import limits
from orchestrator.domain.errors import UsageError
from orchestrator.store import hostpaths
from orchestrator.store.files import digest, file_digest

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "PPM", "AVIF")
_ENDINGS = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".avif"}
# ImageNet's convention: the central 224 pixels of a short side of 256.
_CROP = 0.875
_FEW = 8
_GOLDEN = 0.6180339887
# Folders of thumbnails and metadata that systems leave among photos.
_HIDDEN = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


def _photos_under(folder: Path) -> dict[str, Path]:
    photos = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        for path in (Path(parent, name) for name in files if not name.startswith(".")):
            if path.suffix.lower() in _ENDINGS and hostpaths.followed(path).is_file():
                name = os.fsencode(path.relative_to(folder)).decode(errors="backslashreplace")
                photos[unicodedata.normalize("NFC", name)] = path
    return dict(sorted(photos.items(), key=lambda item: (item[0].casefold(), item[0])))


@contextmanager
def _opened(file: Path, side: int) -> Iterator[Image.Image]:
    """Opens a photo, unless its header shows that decoding would take too much memory."""
    Image.init()
    Image.MAX_IMAGE_PIXELS = limits.PHOTO_PIXELS
    formats = [name for name in _FORMATS if name in Image.OPEN]
    with warnings.catch_warnings():
        # Pillow warns of flawed metadata, and of large images, whose size is checked below.
        warnings.simplefilter("ignore")
        with Image.open(file, formats=formats) as stored:
            pixels = stored.width * stored.height
            # JPEG can decode at a fraction of its size, for a fraction of the work.
            stored.draft("RGB", (4 * side, 4 * side))
            if pixels > limits.PHOTO_PIXELS or stored.width * stored.height > limits.DECODED_PIXELS:
                raise Image.DecompressionBombError
            yield stored


def _why(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return (
            f"it has over {limits.DECODED_PIXELS // 10**6} million pixels "
            f"({limits.PHOTO_PIXELS // 10**6} million for a JPEG)"
        )
    return "it is no image" if isinstance(error, UnidentifiedImageError) else str(error)


class Photos:
    classes = None

    def __init__(self, folder: Path, name: str, most: int) -> None:
        """Picks up to `most` photos, evenly spaced, so that they come from many subfolders."""
        self.name = name
        photos = list(_photos_under(folder).items())
        if not photos:
            raise UsageError(
                f"--dataset: {name} holds neither photos ({', '.join(sorted(_ENDINGS))}) nor "
                "CIFAR's binary release. Give a folder that does."
            )
        count = min(most, len(photos))
        chosen = [photos[index * len(photos) // count] for index in range(count)]
        if count > _FEW and len({label.rpartition("/")[0] for label, _ in chosen}) > 1:
            # Reorder by the golden ratio, so that any consecutive photos, such as those of a batch,
            # also cover many classes.
            chosen = [
                chosen[place]
                for place in sorted(range(count), key=lambda place: place * _GOLDEN % 1)
            ]
        self.labels = [label for label, _ in chosen]
        self._subfolders = sorted({label.rpartition("/")[0] for label, _ in photos})
        self.files = [hostpaths.followed(path) for _, path in chosen]
        for index in range(count):
            self.image(index, 8)
        self.sha256 = digest(self.labels, [file_digest(file) for file in self.files])

    def truth(self, classes: int) -> list[int] | None:
        """Each photo's true class, or None if the subfolders do not give one.

        Either each subfolder is named by its class number, or there is one subfolder per class.
        """
        names = self._subfolders
        if all(name.isdecimal() and int(name) < classes for name in names):
            numbers = {name: int(name) for name in names}
        elif len(names) == classes and all(names):
            numbers = {name: number for number, name in enumerate(names)}
        else:
            return None
        return [numbers[label.rpartition("/")[0]] for label in self.labels]

    def image(self, index: int, size: int) -> Image.Image:
        try:
            with _opened(self.files[index], size) as stored:
                photo = ImageOps.exif_transpose(stored)
                if photo.mode.startswith("I;16"):
                    photo = photo.point(lambda value: value / 256)
                side = min(photo.size) * _CROP
                left, top = (photo.width - side) / 2, (photo.height - side) / 2
                box = (left, top, left + side, top + side)
                return photo.convert("RGB").resize((size, size), Image.Resampling.BICUBIC, box)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise UsageError(
                f"--dataset: cannot read {self.labels[index]} in {self.name}: {_why(error)}. "
                "Replace or remove that file."
            ) from None
