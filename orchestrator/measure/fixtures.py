"""Fixtures: made once in the reference's environment, then kept in the cache."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

from orchestrator.analysis.check import Tensors
from orchestrator.domain.records import Fixture
from orchestrator.domain.work import Case, CellError, Status
from orchestrator.inputs import datasets
from orchestrator.inputs.weights import Weights
from orchestrator.runtimes.process import Launch, Mount
from orchestrator.runtimes.runtime import Site, Workshop
from orchestrator.store import shipped
from orchestrator.store.files import digest, file_digest, folder_digest

_DEFAULT_CLASSES = 10
# The float64 reference covers this many pixels of each batch: all of the default case's.
_REFERENCE_PIXELS = 128 * 32 * 32
_FEWEST_ROWS = 8
_MOST_SAMPLES = 32


@dataclass(frozen=True)
class StoredFixture:
    record: Fixture
    folder: Path

    @property
    def shared(self) -> Path:
        """Weights and inputs: all that a worker is given."""
        return self.folder / "shared"

    @cached_property
    def references(self) -> dict[str, Tensors]:
        return {which: load_file(self.folder / f"reference-{which}.safetensors") for which in "ab"}


def _affordable_rows(size: int) -> int:
    return min(128, max(_FEWEST_ROWS, _REFERENCE_PIXELS // size**2))


def reference_rows(batch: int, size: int) -> list[int]:
    """Spread evenly, with the first row and the last."""
    count = min(batch, _affordable_rows(size))
    return [index * (batch - 1) // max(1, count - 1) for index in range(count)]


@dataclass(frozen=True)
class Fixtures:
    workshop: Workshop
    seed: int
    weights: Weights | None
    dataset: datasets.Dataset | None
    timeout: float

    def _request(self, case: Case) -> dict[str, Any]:
        return {
            "model": case.model,
            "image_size": case.image_size,
            "batch": case.batch,
            "seed": self.seed,
            "classes": (self.dataset and self.dataset.classes) or _DEFAULT_CLASSES,
            "rows": reference_rows(case.batch, case.image_size),
            "calibration_batch": _affordable_rows(case.image_size),
        }

    def _folder(self, case: Case) -> Path:
        code = shipped.workloads()
        content = digest(
            self._request(case),
            self.weights and self.weights.sha256,
            self.dataset and self.dataset.sha256,
            folder_digest(code / "reference", code / "models" / case.model),
        )
        return self.workshop.cache.root / "fixtures" / content[:16]

    def has(self, case: Case) -> bool:
        return self._folder(case).exists()

    def get(self, case: Case, maker: Callable[[], Site], logs: Path) -> StoredFixture:
        """`maker` is called only if the fixture has yet to be made."""
        folder = self._folder(case)
        with self.workshop.cache.making(folder.name):
            if not (stored := _intact(folder)):
                site = maker()
                with self.workshop.progress.step("Making the fixture", expected_s=20):
                    made = self._make(case, folder.name, site, logs / f"fixture-{folder.name}.log")
                shutil.rmtree(folder, ignore_errors=True)
                folder.parent.mkdir(exist_ok=True)
                stored = StoredFixture(made.record, made.folder.rename(folder))
        names = {
            "weights": self.weights.name if self.weights else "seeded",
            "dataset": self.dataset.name if self.dataset else datasets.SYNTHETIC,
        }
        return StoredFixture(stored.record.model_copy(update=names), folder)

    def _make(self, case: Case, name: str, site: Site, log: Path) -> StoredFixture:
        out, request = self.workshop.temporary("fixture"), self._request(case)
        (out / "request.json").write_text(json.dumps(request))
        source = out / "source"
        source.mkdir()
        if self.weights:
            shutil.copyfile(self.weights.file, source / "weights")
        if self.dataset:
            batches = {
                "a": case.batch,
                "b": case.batch,
                "calibration": request["calibration_batch"],
            }
            datasets.write_batches(self.dataset, batches, case.image_size, source)
        command = ["{python}", "-m", "workloads.reference"]
        try:
            with site.start(Launch(command, log, mounts={"out": Mount(out, True)})) as process:
                errors = process.expect("made", self.timeout)
        except CellError as error:
            reason = f"the fixture could not be made: {error.reason} (log: logs/{log.name})"
            raise CellError(error.status, reason, error.outside) from None
        if errors["other_input_error"] < 1e-3:
            raise CellError(
                Status.FAILED,
                "the two inputs give the same output, so no check could tell a worker that "
                "ignores its input; give other photos or weights",
            )
        shutil.rmtree(source)
        # A local worker has no read-only mount to hold it.
        for file in (out / "shared").iterdir():
            file.chmod(0o444)
        record = Fixture(
            id=name,
            weights="",
            dataset="",
            sha256=_shared_digests(out),
            rows=request["rows"],
            samples=self.dataset.labels[: min(case.batch, _MOST_SAMPLES)] if self.dataset else [],
            made_with=site.key,
            **errors,
        )
        (out / "fixture.json").write_text(record.model_dump_json())
        return StoredFixture(record, out)


def _shared_digests(folder: Path) -> dict[str, str]:
    return {path.name: file_digest(path) for path in sorted((folder / "shared").iterdir())}


def _intact(folder: Path) -> StoredFixture | None:
    try:
        record = Fixture.model_validate_json((folder / "fixture.json").read_bytes())
        return StoredFixture(record, folder) if record.sha256 == _shared_digests(folder) else None
    except (OSError, ValueError):
        return None
