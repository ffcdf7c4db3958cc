"""CIFAR's binary release (Krizhevsky, 2009), on disk or downloaded, as a source of images."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.inputs import archive
from orchestrator.inputs.labels import Numbering
from orchestrator.runtimes.runtime import Workspace
from orchestrator.store import hostpaths
from orchestrator.store.files import file_digest

_PIXELS = 3 * 32 * 32


@dataclass(frozen=True)
class Release:
    url: str
    md5: str
    classes: int
    label_bytes: int
    # The archive's data files, in order of preference.
    members: tuple[str, ...]

    @property
    def archive(self) -> str:
        return self.url.rpartition("/")[2]


_HOME = "https://www.cs.toronto.edu/~kriz"
RELEASES = {
    "cifar10": Release(
        f"{_HOME}/cifar-10-binary.tar.gz",
        "c32a1d4ab5d03f1284b67883e8d87530",
        classes=10,
        label_bytes=1,
        members=("test_batch.bin", *(f"data_batch_{number}.bin" for number in range(1, 6))),
    ),
    "cifar100": Release(
        f"{_HOME}/cifar-100-binary.tar.gz",
        "03b5dce01913d631647c71ecec9e9cb8",
        classes=100,
        label_bytes=2,
        members=("test.bin", "train.bin"),
    ),
}


class Cifar:
    def __init__(self, name: str, release: Release, file: IO[bytes], size: int, most: int) -> None:
        self.name = name
        self.classes: int | None = release.classes
        self.notes: list[str] = []
        width = release.label_bytes + _PIXELS
        content = file.read(most * width)
        if not content or size % width or len(content) % width:
            raise UsageError(
                f"--dataset: the CIFAR file in {name} is not made of {width}-byte records. "
                "Download the binary release again."
            )
        records = np.frombuffer(content, np.uint8).reshape(-1, width)
        self._pixels = records[:, -_PIXELS:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        classes = records[:, release.label_bytes - 1]
        self._truth = classes.tolist()
        self.labels = [f"record {index} (class {label})" for index, label in enumerate(classes)]
        self.sha256 = hashlib.sha256(records.tobytes()).hexdigest()

    def numberings(self) -> list[Numbering]:
        return [Numbering(numbers=self._truth, fewest=self.classes or 0, most=self.classes)]

    def truth(self, classes: int) -> list[int] | None:
        return self._truth if classes == self.classes else None

    def image(self, index: int, size: int) -> Image.Image:
        return Image.fromarray(self._pixels[index]).resize((size, size), Image.Resampling.BICUBIC)


def _from_archive(path: Path, name: str, most: int) -> Cifar | None:
    try:
        with archive.opened(path) as (tar, members):
            for release in RELEASES.values():
                for wanted in release.members:
                    if wanted in members and (file := tar.extractfile(members[wanted])):
                        return Cifar(name, release, file, members[wanted].size, most)
    except archive.ArchiveError as error:
        raise UsageError(
            f"--dataset: {name} is no whole CIFAR archive: {error}. "
            "Download it again, or give a folder."
        ) from None
    return None


def on_disk(path: Path, name: str, most: int) -> Cifar | None:
    """Reads CIFAR from `path`, or returns None if it is not there.

    `path` may be the archive, one of its data files, or a folder at most two levels above either.
    """
    for release in RELEASES.values():
        for wanted in (*release.members, release.archive):
            places = [path] if path.is_file() else [path / wanted, *path.glob(f"*/{wanted}")]
            for file in (hostpaths.followed(place) for place in places if place.name == wanted):
                if file.is_file() and wanted == release.archive:
                    return _from_archive(file, name, most)
                if file.is_file():
                    with file.open("rb") as records:
                        return Cifar(name, release, records, file.stat().st_size, most)
    return _from_archive(path, name, most) if path.is_file() else None


def cached_archive(name: str, workshop: Workspace) -> Path:
    return workshop.cache.root / "downloads" / RELEASES[name].archive


def download(name: str, workshop: Workspace) -> Path:
    import requests

    release, target, network = RELEASES[name], cached_archive(name, workshop), workshop.network
    if target.exists() and file_digest(target, "md5") == release.md5:
        return target
    by_hand = f"Get {release.url} yourself and give its path to --dataset."
    partial = workshop.temporary("download") / release.archive
    try:
        with (
            workshop.progress.step(f"Downloading {release.archive}") as step,
            requests.get(
                release.url,
                stream=True,
                timeout=60,
                proxies={name.removesuffix("_proxy"): v for name, v in network.proxies.items()},
                verify=str(network.ca_bundle) if network.ca_bundle else True,
            ) as response,
            partial.open("wb") as file,
        ):
            response.raise_for_status()
            step.total = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_content(1 << 20):
                step.advance(file.write(chunk))
    except requests.RequestException as error:
        raise FairlapError(f"cannot download {name} ({type(error).__name__}). {by_hand}") from None
    if file_digest(partial, "md5") != release.md5:
        raise FairlapError(f"the download of {name} has the wrong checksum. {by_hand}")
    target.parent.mkdir(exist_ok=True)
    return partial.replace(target)
