"""A cell that is ready to run, and how its worker is launched."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.domain.catalog import Framework
from orchestrator.domain.model_source import source_of
from orchestrator.domain.work import Cell, Placement
from orchestrator.measure.job import job_for
from orchestrator.measure.pace import Pace
from orchestrator.measure.stored_fixture import StoredFixture
from orchestrator.runtimes.process import Launch, Mount
from orchestrator.runtimes.runtime import WorkerEnvironment, Workspace

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# For a GPU that a library has no machine code for, the driver compiles the library's PTX, which can
# take many minutes. It keeps the result under HOME, which a container loses, and by default keeps
# too little for a whole framework. 4 GiB is the most that it allows.
_DRIVER_CACHE = {"CUDA_CACHE_PATH": "{cache}/cuda", "CUDA_CACHE_MAXSIZE": str(4 * 2**30)}


@dataclass(frozen=True)
class PreparedCell:
    cell: Cell
    framework: Framework
    site: WorkerEnvironment
    fixture: StoredFixture
    path: str
    # The number of threads of each instance.
    threads: int
    gpus: tuple[str, ...]
    placements: tuple[Placement, ...]
    pace: Pace
    timeout: float
    idle_timeout: float
    # The folder with the model as ONNX, for a framework that reads that.
    onnx: Path | None = None
    # What the framework's converter made for this path.
    converted: Path | None = None
    # Where the converter runs, if not in `site`.
    converter_site: WorkerEnvironment | None = None

    @property
    def workshop(self) -> Workspace:
        return self.site.runtime.workshop

    @property
    def settings(self) -> dict[str, Any]:
        return self.framework.paths[self.path].settings

    def job(self) -> dict[str, Any]:
        return job_for(self.cell.case, self.fixture, self.threads, self.path, self.settings)

    def _read_only_folders(self) -> dict[str, Path | None]:
        model, contender = self.fixture.model, self.framework.folder
        cache = self.workshop.cache
        return {
            "fixture": self.fixture.shared,
            "onnx": self.onnx,
            "converted": self.converted,
            "model": self.fixture.checkpoint
            or source_of(model).folder_for_worker(model, self.framework),
            "contender": cache.snapshot(contender.path, contender.sha256) if contender else None,
        }

    def launch(self, out: Path, log: Path) -> Launch:
        compiled = self.workshop.cache.folder(
            "compiled", f"{self.site.key}-{self.site.runtime.name}"
        )
        return Launch(
            self.framework.command,
            log,
            env=dict.fromkeys(_THREAD_VARIABLES, str(self.threads))
            | (_DRIVER_CACHE if self.gpus else {})
            | self.framework.env
            | self.framework.paths[self.path].env,
            mounts={name: Mount(path) for name, path in self._read_only_folders().items() if path}
            | {"out": Mount(out, writable=True), "cache": Mount(compiled, writable=True)},
            gpus=self.gpus,
        )


# Earlier names, which released programs may still import.
Entry = PreparedCell
