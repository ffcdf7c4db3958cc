"""`--inputs PATH`: finding the user's real data, and handing it to the fixture maker."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.domain import limits
from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import UsageError
from orchestrator.inputs import (
    array_files,
    drawing,
    labels,
    photos,
    processors,
    sample_folders,
    sentences,
)
from orchestrator.inputs.labels import Numbering
from orchestrator.inputs.photos import Photos
from orchestrator.inputs.processors import Kind
from orchestrator.inputs.sample_folders import Listing, subfolder_of
from orchestrator.store import hostpaths
from orchestrator.store.files import digest, file_digest

MOST_FILES = 512
_MOST_ROWS = 1024
_AUDIO_ENDINGS = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff")
_KINDS = (
    "an .npz, .npy or .safetensors file of arrays, a .txt or .tsv file of sentences, or a folder "
    "of images or audio"
)


@dataclass(frozen=True)
class UserData:
    """The samples that were drawn from the user's data, in the order in which they were drawn."""

    name: str
    kind: Kind
    sha256: str
    # What each sample is called: a file's name, or a line's or a row's number.
    names: list[str]
    # Each sample's label, and the distinct labels in all the data. Both are empty without labels.
    labels: list[str]
    every_label: list[str]
    # Copies the data into a folder, and returns what the fixture maker needs to know of it.
    copy: Callable[[Path], dict[str, Any]]
    # What was left out, for the user to read.
    notes: list[str] = field(default_factory=list)
    # The same files as --dataset would read them, for built-in models; set only for images.
    photos: Photos | None = None

    def numberings(self, model: Model) -> list[Numbering]:
        return labels.numberings(self.labels, self.every_label, processors.class_names(model))

    def label_warnings(self, model: Model, classes: int) -> list[str]:
        """Warns of labels that do not suit a model with that many classes."""
        numberings = self.numberings(model)
        if not numberings or labels.truth(numberings, classes):
            return []
        return [
            f"No accuracy is measured: the {len(self.every_label):,} labels of --inputs are "
            f"neither numbers nor names of the model's {classes:,} classes."
        ]

    def orders(self, batch: int) -> drawing.Orders:
        return drawing.orders(list(range(len(self.names))), batch)

    def request(self, model: Model, trust_remote_code: bool) -> dict[str, Any]:
        """`Request.data`. It is part of a fixture's key, so it has the hash of all that matters."""
        processor = processors.find(model, self.kind)
        files = processor.files if processor else {}
        return {
            "kind": self.kind,
            "library": processor and processor.library,
            "trust_remote_code": trust_remote_code,
            "sha256": digest(
                self.sha256,
                self.name,
                self.names,
                self.numberings(model),
                {name: file_digest(file) for name, file in files.items()},
            ),
        }

    def stage(self, model: Model, batch: int, source: Path) -> None:
        """Puts the samples and the model's tokeniser or processor where the maker finds them."""
        (source / "user-data").mkdir()
        (source / "user-processor").mkdir()
        if processor := processors.find(model, self.kind):
            for name, file in processor.files.items():
                shutil.copyfile(file, source / "user-processor" / name)
        content, orders = self.copy(source / "user-data"), self.orders(batch)
        drawing.describe(source, self.name, self.names, self.numberings(model), orders, content)


def _drawn_note(name: str, count: int, what: str) -> list[str]:
    if count <= _MOST_ROWS:
        return []
    return [f"{name} holds {count:,} {what}. {_MOST_ROWS:,} are used, drawn by --seed."]


def _sentences(given: str, file: Path, seed: int) -> UserData:
    every = sentences.read(file)
    # Without repeats, two inputs always differ and no calibration sample is also judged.
    first_lines = {sentence.text: sentence for sentence in reversed(every)}
    distinct = [sentence for sentence in every if first_lines[sentence.text] is sentence]
    notes = _drawn_note(given, len(distinct), "sentences")
    if repeats := [s.line for s in every if first_lines[s.text] is not s]:
        notes.append(
            f"In {given}, lines that repeat an earlier sentence are left out: {len(repeats):,} "
            f"in all, and the first is line {repeats[0]}."
        )
    drawn = [distinct[number] for number in drawing.shuffled(len(distinct), _MOST_ROWS, seed)]
    return UserData(
        name=given,
        kind="sentences",
        sha256=digest([(sentence.label, sentence.text) for sentence in distinct]),
        names=[f"line {sentence.line}" for sentence in drawn],
        labels=[sentence.label for sentence in drawn],
        every_label=sorted({sentence.label for sentence in distinct}),
        copy=lambda _folder: {"texts": [sentence.text for sentence in drawn]},
        notes=notes,
    )


def _arrays(given: str, file: Path, seed: int) -> UserData:
    ending = Path(given).suffix.lower()
    arrays = array_files.read(file, ending)
    rows = drawing.shuffled(arrays.count, _MOST_ROWS, seed)

    def copy(folder: Path) -> dict[str, Any]:
        shutil.copyfile(file, folder / f"arrays{ending}")
        names = list(arrays.shapes)
        return {"file": f"arrays{ending}", "arrays": names, "count": arrays.count, "rows": rows}

    return UserData(
        name=given,
        kind="arrays",
        sha256=file_digest(file),
        names=[f"row {row}" for row in rows],
        labels=[arrays.labels[row] for row in rows] if arrays.labels else [],
        every_label=sorted(set(arrays.labels or ())),
        copy=copy,
        notes=_drawn_note(given, arrays.count, "rows"),
    )


def _copy_each(copy: Callable[[int, Path], object], order: list[int], to: Path) -> dict[str, Any]:
    for number, index in enumerate(order):
        copy(index, to / str(number))
    return {}


def _images(given: str, folder: Path, listing: Listing, seed: int) -> UserData:
    found = Photos(folder, given, MOST_FILES, "--inputs", listing)
    order = drawing.shuffled(len(found.labels), MOST_FILES, seed)
    names = [found.labels[index] for index in order]
    return UserData(
        name=given,
        kind="images",
        sha256=found.sha256,
        names=names,
        labels=[*map(subfolder_of, names)],
        every_label=found.subfolders,
        copy=partial(_copy_each, found.copy, order),
        notes=found.notes,
        photos=found,
    )


def _audio(given: str, listing: Listing, seed: int) -> UserData:
    every = listing.names_ending(_AUDIO_ENDINGS)
    chosen = sample_folders.spread(every, MOST_FILES)
    files = [listing.files[name] for name in chosen]
    if sum(file.stat().st_size for file in files) > limits.AUDIO_BYTES:
        raise UsageError(
            f"--inputs: the audio in {given} takes over {limits.AUDIO_BYTES // 10**9} GB. "
            "Give fewer or shorter recordings."
        )
    order = drawing.shuffled(len(chosen), MOST_FILES, seed)
    return UserData(
        name=given,
        kind="audio",
        sha256=digest(chosen, [*map(file_digest, files)]),
        names=[chosen[index] for index in order],
        labels=[subfolder_of(chosen[index]) for index in order],
        every_label=sorted(set(map(subfolder_of, every))),
        copy=partial(_copy_each, lambda index, to: shutil.copyfile(files[index], to), order),
        notes=listing.notes(given, _AUDIO_ENDINGS, "audio", MOST_FILES),
    )


def identify(given: str) -> tuple[Kind, Listing | None]:
    """The kind of data at this path, and the listing if it is a folder. No file is read."""
    path, ending = hostpaths.reach(given), Path(given).suffix.lower()
    if not path.exists():
        raise UsageError(f"--inputs: {given} does not exist. Give resident, host, or {_KINDS}.")
    if path.is_dir():
        listing = sample_folders.listing(path, "--inputs")
        images, audio = (len(listing.names_ending(e)) for e in (photos.ENDINGS, _AUDIO_ENDINGS))
        if images or audio:
            return "images" if images >= audio else "audio", listing
        notes = listing.notes(given, (), "image or audio", MOST_FILES)
        raise UsageError(
            " ".join([f"--inputs: {given} holds no images or audio.", *notes, f"Give {_KINDS}."])
        )
    if path.is_file() and ending in (*array_files.ENDINGS, *sentences.ENDINGS):
        return "arrays" if ending in array_files.ENDINGS else "sentences", None
    what = f"{ending} files are not read" if path.is_file() else "it is no ordinary file"
    raise UsageError(f"--inputs: cannot use {given}: {what}. Give {_KINDS}.")


def refusal(given: str, error: UsageError | OSError) -> UsageError:
    if isinstance(error, OSError):
        file = hostpaths.shown(Path(error.filename)) if error.filename else given
        return UsageError(f"--inputs: cannot read {file}: {error.strerror or error}.")
    return UsageError(f"--inputs: cannot use {given}: {error}.")


def find(given: str | None, seed: int) -> UserData | None:
    """Reads the data and draws its samples, or returns None if none was given."""
    if not given:
        return None
    (kind, listing), path = identify(given), hostpaths.reach(given)
    try:
        if listing and kind == "images":
            return _images(given, path, listing, seed)
        if listing:
            return _audio(given, listing, seed)
    except OSError as error:
        raise refusal(given, error) from None
    try:
        return (_arrays if kind == "arrays" else _sentences)(given, path, seed)
    except (UsageError, OSError) as error:
        raise refusal(given, error) from None
