"""A result folder: made, added to run by run, and read back."""

import itertools
import os
import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from orchestrator.domain.errors import UsageError
from orchestrator.domain.records import Manifest, Merge
from orchestrator.domain.run import Run
from orchestrator.store import hostpaths, run_files
from orchestrator.store.files import write_atomically, writing_to
from orchestrator.store.records import Record as Record
from orchestrator.store.records import read_record
from orchestrator.store.run_files import RunFiles
from orchestrator.store.run_files import run_name as run_name

MERGE = "merge.json"
# The size of a trial write, which is less than the smallest result with its HTML report.
_TRIAL_WRITE_BYTES = 32_000


def _serialized(record: BaseModel) -> bytes:
    return f"{record.model_dump_json(indent=1)}\n".encode()


class ResultFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.logs = path / "logs"

    def __str__(self) -> str:
        return hostpaths.shown(self.path)

    def exists(self) -> bool:
        return any((self.path / name).is_file() for name in ("manifest.json", MERGE))

    @staticmethod
    def check_room(results_dir: str) -> None:
        """Fail now, not after the builds, where results could not be written."""
        wanted = hostpaths.reach(results_dir)
        nearest = next(path for path in (wanted, *wanted.parents) if os.path.lexists(path))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise UsageError(
                f"--results-dir: {hostpaths.shown(nearest)} is no folder that you may write to. "
                "Give another."
            )
        # Only writing shows a quota, and some network file systems report no free space at all.
        with writing_to(nearest / "trial"), tempfile.TemporaryFile(dir=nearest) as trial:
            trial.write(bytes(_TRIAL_WRITE_BYTES))
            trial.flush()
            os.fsync(trial.fileno())

    @classmethod
    def create(
        cls, results_dir: str, folders: tuple[str, ...] = ("logs", "runs")
    ) -> "ResultFolder":
        stamp = datetime.now(UTC).strftime("%Y%m%d-%H%M%S")
        path, numbers = hostpaths.reach(results_dir) / stamp, itertools.count(2)
        while True:
            try:
                path.mkdir(parents=True)
            except FileExistsError:
                path = path.with_name(f"{stamp}-{next(numbers)}")
            else:
                for name in folders:
                    (path / name).mkdir()
                return cls(path)

    @classmethod
    def stored(cls, results_dir: str) -> list["ResultFolder"]:
        """The results in a folder, oldest first."""
        return [
            cls(path)
            for path in sorted(hostpaths.reach(results_dir).glob("[0-9]*"))
            if cls(path).exists()
        ]

    @classmethod
    def find(cls, name: str, results_dir: str) -> "ResultFolder":
        """Finds a result by its folder, by its id under `results_dir`, or as `latest`."""
        parent = hostpaths.reach(results_dir)
        if name.strip().lower() == "latest":
            if not (stored := cls.stored(results_dir)):
                raise UsageError(f"{results_dir} holds no result yet. Make one: orchestrate run.")
            return stored[-1]
        given = hostpaths.reach(name)
        for path in (given.parent if given.is_file() else given, parent / name):
            if cls(path).exists():
                return cls(path)
        raise UsageError(
            f"{name} is no result: it has no manifest.json. "
            "Give a result's folder or `latest`; `orchestrate list` shows them."
        )

    def write(self, name: str, content: BaseModel | str | bytes) -> None:
        if isinstance(content, BaseModel):
            content = _serialized(content)
        write_atomically(self.path / name, content)

    def add_run(self, run: Run) -> None:
        run_files.write(self.path / "runs" / run_files.file_name(run), _serialized(run))

    def merge(self) -> Merge | None:
        file = self.path / MERGE
        return read_record(file, Merge, lambda _: True) if file.exists() else None

    def parts(self) -> list["ResultFolder"]:
        """The results that a merged result joins. For any other result, the result itself."""
        merge = self.merge()
        return [ResultFolder(self.path / "parts" / n) for n in merge.parts] if merge else [self]

    def manifest(self) -> Manifest:
        if (self.path / MERGE).exists():
            raise UsageError(f"{self} joins several results. Give one of those in its parts/.")
        return read_record(self.path / "manifest.json", Manifest, _is_consistent)

    def run_files(self, manifest: Manifest) -> RunFiles:
        return run_files.read(self.path / "runs", manifest.setups)

    def runs(self, manifest: Manifest) -> list[Run]:
        """The runs that count. Damaged files and copies are left out; `contents` lists those."""
        return list(self.run_files(manifest).counted.values())

    def contents(self) -> tuple[Manifest, list[Run]]:
        """For reports: its runs, and a manifest that also lists the files that are not counted."""
        manifest = self.manifest()
        files = self.run_files(manifest)
        # An anonymized copy has none of its original's skipped files, only the list of them.
        skipped = [*manifest.skipped_files, *files.skipped]
        return manifest.model_copy(update={"skipped_files": skipped}), list(files.counted.values())

    def locks(self) -> dict[str, str]:
        files = self.path.glob("locks/[!.]*.txt")
        return {path.stem: path.read_text(encoding="utf-8", errors="replace") for path in files}


def _is_consistent(manifest: Manifest) -> bool:
    setups = manifest.setups
    return (
        bool(setups)
        and setups.keys() == {cell.id for cell in manifest.plan.cells}
        and all(re.fullmatch(r"\w[\w.+-]*", cell) for cell in setups)
        and {setup.fixture for setup in setups.values()} <= {None, *manifest.fixtures}
        and {setup.node for setup in setups.values()} <= {None, *manifest.nodes}
        and {setup.environment for setup in setups.values()} <= {None, *manifest.environments}
    )
