"""A result folder: made, added to run by run, and read back."""

import itertools
import json
import os
import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from orchestrator.analysis.passes import is_timed
from orchestrator.domain.errors import UsageError
from orchestrator.domain.records import SCHEMA_VERSION, Manifest, Merge
from orchestrator.domain.run import Run
from orchestrator.domain.work import Status
from orchestrator.store import hostpaths
from orchestrator.store.files import write_atomically

MERGE = "merge.json"
Record = TypeVar("Record", bound=BaseModel)


def run_name(cell: str, round_: int, attempt: int) -> str:
    """Of a run's file and of its log."""
    return f"{cell}-r{round_:03d}" + (f"-attempt{attempt}" if attempt > 1 else "")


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
        """Oldest first."""
        return [
            cls(path)
            for path in sorted(hostpaths.reach(results_dir).glob("[0-9]*"))
            if cls(path).exists()
        ]

    @classmethod
    def find(cls, name: str, results_dir: str) -> "ResultFolder":
        """A folder, the id of one under `results_dir`, or `latest`."""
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
            content = content.model_dump_json(indent=1) + "\n"
        write_atomically(self.path / name, content)

    def add_run(self, run: Run) -> None:
        self.write(f"runs/{run_name(run.cell, run.round, run.attempt)}.json", run)

    def merge(self) -> Merge | None:
        file = self.path / MERGE
        return _read(file, Merge, lambda _: True) if file.exists() else None

    def parts(self) -> list["ResultFolder"]:
        """The results that it joins, or itself."""
        merge = self.merge()
        return [ResultFolder(self.path / "parts" / n) for n in merge.parts] if merge else [self]

    def manifest(self) -> Manifest:
        if (self.path / MERGE).exists():
            raise UsageError(f"{self} joins several results. Give one of those in its parts/.")
        return _read(self.path / "manifest.json", Manifest, _is_consistent)

    def runs(self, manifest: Manifest) -> list[Run]:
        cells = manifest.setups

        def belongs(run: Run) -> bool:
            return run.cell in cells and (run.status != Status.OK or is_timed(run))

        return [_read(path, Run, belongs) for path in sorted(self.path.glob("runs/[!.]*.json"))]

    def locks(self) -> dict[str, str]:
        return {path.stem: path.read_text() for path in self.path.glob("locks/*.txt")}


def _is_consistent(manifest: Manifest) -> bool:
    setups = manifest.setups
    return (
        bool(setups)
        and setups.keys() == {cell.id for cell in manifest.plan.cells}
        and all(re.fullmatch(r"\w[\w.+-]*", cell) for cell in setups)
        and {each.fixture for each in setups.values()} <= {None, *manifest.fixtures}
        and {each.node for each in setups.values()} <= {None, *manifest.nodes}
        and {each.environment for each in setups.values()} <= {None, *manifest.environments}
    )


def _read(path: Path, kind: type[Record], is_sound: Callable[[Record], bool]) -> Record:
    name = hostpaths.shown(path)
    try:
        stored = json.loads(path.read_bytes())
        if stored["schema_version"] > SCHEMA_VERSION:
            raise UsageError(
                f"{name} has format {stored['schema_version']}, and this Fairlap reads up to "
                f"format {SCHEMA_VERSION}. Upgrade Fairlap."
            )
        if is_sound(record := kind.model_validate(stored)):
            return record
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise UsageError(f"{name} is damaged, or not this result's. Restore it from a copy.")
