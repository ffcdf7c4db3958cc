"""A result that is measured on a cluster.

Each job writes a separate result under jobs/. Only the orchestrator that submitted the jobs writes
the enclosing result.
"""

import itertools
import shutil
from collections.abc import Iterable

from orchestrator.domain.records import Manifest, Setup
from orchestrator.domain.work import CasePlan, Status
from orchestrator.plan.jobs import belongs
from orchestrator.store import run_files
from orchestrator.store.files import digest, write_atomically
from orchestrator.store.results import ResultFolder


class JobFolder(ResultFolder):
    def __init__(self, result: ResultFolder, number: int) -> None:
        """Jobs are numbered from 1."""
        super().__init__(result.path / "jobs" / f"{number:03d}")
        self.logs = result.logs
        self._error = self.path / "error.txt"
        self._receipt = self.path / "ended.txt"

    def begun(self) -> Manifest | None:
        return self.manifest() if (self.path / "manifest.json").exists() else None

    @property
    def error(self) -> str | None:
        """Why its last job could not go on."""
        return self._error.read_text(encoding="utf-8") if self._error.exists() else None

    def set_error(self, error: str | None) -> None:
        if error:
            write_atomically(self._error, error)
        else:
            self._error.unlink(missing_ok=True)

    def _state(self, slurm_id: str) -> str:
        """A digest of the files that the submitting Fairlap takes in, as this host sees them."""
        manifest = self.path / "manifest.json"
        written = manifest.read_bytes() if manifest.exists() else None
        names = sorted(
            path.name
            for folder in ("runs", "locks", "profiles")
            for path in self.path.glob(f"{folder}/[!.]*")
        )
        return digest(slurm_id, written, self.error, names)

    def mark_ended(self, slurm_id: str) -> None:
        """Writes a receipt, by which another host can tell whether it sees all the job's files."""
        write_atomically(self._receipt, self._state(slurm_id))

    def has_arrived(self, slurm_id: str) -> bool:
        """Whether this host sees the folder as that job left it. Never, if the job was killed."""
        try:
            return self._receipt.read_text(encoding="utf-8") == self._state(slurm_id)
        except OSError:
            return False

    def set_aside(self) -> None:
        names = (self.path.with_name(f"{self.path.name}-earlier-{n}") for n in itertools.count(1))
        self.path.rename(next(name for name in names if not name.exists()))


def _counted_runs(folder: ResultFolder, manifest: Manifest | None) -> dict[str, bytes]:
    """The contents of the run files that count, by their proper names."""
    counted = folder.run_files(manifest).counted if manifest else {}
    return {run_files.file_name(run): path.read_bytes() for path, run in counted.items()}


def _merge_manifest(
    manifest: Manifest, job: CasePlan, job_manifest: Manifest | None, error: str | None
) -> None:
    heats = manifest.plan.heats
    places = [index for index, case_plan in enumerate(heats) if belongs(case_plan.cells[0].id, job)]
    heats[places[0] : places[-1] + 1] = job_manifest.plan.heats if job_manifest else [job]
    setups = {cell: setup for cell, setup in manifest.setups.items() if not belongs(cell, job)}
    if job_manifest is None:
        failed = Setup(status=Status.FAILED, reason=error, outside=True) if error else Setup()
        manifest.setups = setups | {cell.id: failed for cell in job.cells}
        return
    # Slurm shows a job only the GPUs that it was given.
    node = f"{job_manifest.host_id}-{job_manifest.host.machine}"
    used = {setup.node for setup in setups.values()}
    manifest.nodes = {name: host for name, host in manifest.nodes.items() if name in used}
    if manifest.host not in manifest.nodes.values():
        manifest.host, manifest.host_id = job_manifest.host, job_manifest.host_id
        manifest.plan = manifest.plan.model_copy(update={"threads": job_manifest.plan.threads})
    manifest.nodes[node] = job_manifest.host
    manifest.setups = setups | {
        cell: setup.model_copy(update={"node": node}) for cell, setup in job_manifest.setups.items()
    }
    manifest.environments |= job_manifest.environments
    manifest.fixtures |= job_manifest.fixtures
    manifest.notes = list(dict.fromkeys([*manifest.notes, *job_manifest.notes]))


def fold(result: ResultFolder, numbers: Iterable[int]) -> Manifest:
    """Merges what these jobs have stored into the result. It is safe to repeat.

    The jobs must not be running.
    """
    manifest = result.manifest()
    arriving: dict[str, bytes] = {}
    for number in numbers:
        folder, job = JobFolder(result, number), manifest.jobs[number - 1]
        job_manifest = folder.begun()
        _merge_manifest(manifest, job, job_manifest, folder.error)
        runs = _counted_runs(folder, job_manifest)
        for path in (p for cell in job.cells for p in result.path.glob(f"runs/{cell.id}*.json")):
            if path.name in runs and runs[path.name] == path.read_bytes():
                del runs[path.name]
            elif any(result.path.glob(f"jobs/{folder.path.name}-earlier-*/runs/{path.name}")):
                # The job began afresh on other hardware.
                path.unlink()
        arriving |= runs
        for name in ("locks", "profiles"):
            if (folder.path / name).is_dir():
                shutil.copytree(folder.path / name, result.path / name, dirs_exist_ok=True)
    begun = (JobFolder(result, index + 1).begun() for index in range(len(manifest.jobs)))
    manifest.complete = all(job_manifest and job_manifest.complete for job_manifest in begun)
    # In this order, every run that is there belongs to a cell of the manifest.
    result.write("manifest.json", manifest)
    for name, content in arriving.items():
        run_files.write(result.path / "runs" / name, content)
    return manifest
