"""A folder of photos as a source of images."""

import os
import unicodedata
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from orchestrator.domain.errors import UsageError
from orchestrator.store import hostpaths
from orchestrator.store.files import digest, file_digest

_ENDINGS = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".avif"}
# ImageNet's convention: the central 224 pixels of a short side of 256.
_CROP = 0.875


def _photos_under(folder: Path) -> dict[str, Path]:
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        for path in (Path(parent, name) for name in files if not name.startswith(".")):
            if path.suffix.lower() in _ENDINGS:
                name = os.fsencode(path.relative_to(folder)).decode(errors="backslashreplace")
                found[unicodedata.normalize("NFC", name)] = path
    return dict(sorted(found.items()))


class Photos:
    classes = None

    def __init__(self, folder: Path, name: str, most: int) -> None:
        """Takes `most` photos, spread over the folder so that each class's subfolder has a say."""
        self.name = name
        found = list(_photos_under(folder).items())
        if not found:
            raise UsageError(
                f"--dataset: {name} holds neither photos ({', '.join(sorted(_ENDINGS))}) nor "
                "CIFAR's binary release. Give a folder that does."
            )
        count = min(most, len(found))
        chosen = [found[index * len(found) // count] for index in range(count)]
        self.labels = [label for label, _ in chosen]
        self._files = [hostpaths.followed(path) for _, path in chosen]
        for index in range(count):
            self.image(index, 8)
        self.sha256 = digest(self.labels, [file_digest(file) for file in self._files])

    def image(self, index: int, size: int) -> Image.Image:
        try:
            with Image.open(self._files[index]) as stored:
                # JPEG can decode at a fraction of its size, for a fraction of the work.
                stored.draft("RGB", (4 * size, 4 * size))
                photo = ImageOps.exif_transpose(stored)
                if photo.mode.startswith("I;16"):
                    photo = photo.point(lambda value: value / 256)
                side = min(photo.size) * _CROP
                left, top = (photo.width - side) / 2, (photo.height - side) / 2
                box = (left, top, left + side, top + side)
                return photo.convert("RGB").resize((size, size), Image.Resampling.BICUBIC, box)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            why = "it is no image" if isinstance(error, UnidentifiedImageError) else error
            raise UsageError(
                f"--dataset: cannot read {self.labels[index]} in {self.name}: {why}. "
                "Replace or remove that file."
            ) from None
