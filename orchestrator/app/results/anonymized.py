"""A result's copy for sharing."""

import getpass
import platform
import shutil
from contextlib import suppress

from orchestrator.analysis.anonymity import Anonymizer
from orchestrator.analysis.evidence import Evidence
from orchestrator.store import hostpaths
from orchestrator.store.files import host_id
from orchestrator.store.results import MERGE, ResultFolder


def anonymizer() -> Anonymizer:
    names = [platform.node(), platform.node().partition(".")[0]]
    with suppress(KeyError, OSError):
        names.append(getpass.getuser())
    return Anonymizer(names, host_id)


def store_copy(source: ResultFolder, clean: Evidence, results_dir: str) -> ResultFolder:
    """Writes the copy. It has no logs, traces or jobs, since no pattern could make those safe."""
    copy = ResultFolder(
        hostpaths.reach(results_dir) / f"anonymized-{clean.summary.id}".replace("/", "_")
    )
    for name in ("runs", "parts"):
        shutil.rmtree(copy.path / name, ignore_errors=True)
    if clean.merge:
        copy.write(MERGE, clean.merge)
    for old, new, (manifest, runs) in zip(source.parts(), copy.parts(), clean.stored, strict=True):
        new.write("manifest.json", manifest)
        for run in runs:
            new.add_run(run)
        for key, lock in old.locks().items():
            new.write(f"locks/{key}.txt", lock)
    return copy
