"""The files in a result's runs/. Each run is counted once, and a damaged file costs only its run.

Reading changes nothing on disk, so it works in a read-only folder too.
"""

import itertools
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orchestrator.analysis.passes import is_timed
from orchestrator.domain.run import Run
from orchestrator.domain.skipped_files import SkippedFile
from orchestrator.domain.work import Status
from orchestrator.store.files import write_atomically
from orchestrator.store.records import DamagedFileError, read_record

_RUN_NAME = re.compile(r"(?P<cell>\S+)-r(?P<round>[0-9]{3,})(-attempt(?P<attempt>[0-9]+))?")


@dataclass(frozen=True)
class RunFiles:
    counted: dict[Path, Run]
    skipped: list[SkippedFile]


def run_name(cell: str, round_: int, attempt: int) -> str:
    """The name that a run's file and its log share, without the extension."""
    return f"{cell}-r{round_:03d}" + (f"-attempt{attempt}" if attempt > 1 else "")


def file_name(run: Run) -> str:
    return f"{run_name(run.cell, run.round, run.attempt)}.json"


def _shown(path: Path) -> str:
    """A sync tool may put any bytes into a name, and a report holds only valid text."""
    return os.fsencode(path.name).decode(errors="replace")


def _is_sound(path: Path, cells: Collection[str], run: Run) -> bool:
    name = _RUN_NAME.fullmatch(path.stem)
    has_another_runs_name = name and name["cell"] in cells and path.name != file_name(run)
    return (
        run.cell in cells
        and min(run.round, run.attempt) >= 1
        and not has_another_runs_name
        and (run.status != Status.OK or is_timed(run))
    )


def _lacking_cell(damaged: Path, cells: Collection[str], runs: Collection[Run]) -> str | None:
    """The cell whose run this file was, by its name, unless that run is no longer needed."""
    name = _RUN_NAME.match(damaged.stem)
    if name is None or name["cell"] not in cells:
        return None
    round_, attempt = int(name["round"]), int(name["attempt"] or 1)
    for run in (run for run in runs if run.cell == name["cell"]):
        is_replacement = run.round == round_ and run.attempt >= attempt
        # --resume does not measure a cell again that has failed by its own fault.
        if is_replacement or (run.status != Status.OK and not run.outside):
            return None
    return name["cell"]


def read(folder: Path, cells: Collection[str]) -> RunFiles:
    """A run is known by its cell, round and attempt, whatever its file has come to be called."""
    readable: dict[Path, Run] = {}
    problems: dict[Path, str] = {}
    # Hidden files are unfinished writes, or the metadata that macOS keeps in `._NAME`.
    for path in sorted(folder.glob("[!.]*.json")):
        try:
            readable[path] = read_record(path, Run, partial(_is_sound, path, cells))
        except DamagedFileError as error:
            problems[path] = error.problem

    originals: dict[str, Path] = {}
    for path, run in readable.items():
        if path.name == file_name(run) or file_name(run) not in originals:
            originals[file_name(run)] = path
    counted = {path: readable[path] for _, path in sorted(originals.items())}

    skipped = [
        SkippedFile(
            file_name=_shown(path),
            problem=problem,
            lacking_cell=_lacking_cell(path, cells, counted.values()),
        )
        for path, problem in problems.items()
    ]
    for path, run in readable.items():
        if path not in counted:
            is_equal = run == counted[originals[file_name(run)]]
            problem = "a copy" if is_equal else "a copy that differs from the file that is counted"
            skipped.append(SkippedFile(file_name=_shown(path), problem=problem, is_copy=True))
    return RunFiles(counted, skipped)


def write(path: Path, content: bytes) -> None:
    """A file that is in the way, such as a damaged one, is kept under another name."""
    if os.path.lexists(path):
        names = (path.with_stem(f"{path.stem}.replaced-{number}") for number in itertools.count(1))
        path.rename(next(name for name in names if not os.path.lexists(name)))
    write_atomically(path, content)
