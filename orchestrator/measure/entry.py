"""A cell that is ready to run, and how its worker is launched."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.domain.catalog import Framework
from orchestrator.domain.work import Cell
from orchestrator.measure.fixtures import StoredFixture
from orchestrator.measure.pace import Pace
from orchestrator.runtimes.process import Launch, Mount
from orchestrator.runtimes.runtime import Site

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass(frozen=True)
class Entry:
    cell: Cell
    framework: Framework
    site: Site
    fixture: StoredFixture
    path: str
    threads: int
    gpus: tuple[str, ...]
    pace: Pace
    timeout: float
    idle_timeout: float

    def job(self) -> dict[str, Any]:
        case = self.cell.case
        return {
            **case.model_dump(exclude={"scenario"}),
            "device": case.device_kind,
            "threads": self.threads,
            "path": self.path,
            "settings": self.framework.paths[self.path].settings,
        }

    def launch(self, out: Path, log: Path) -> Launch:
        compiled = self.site.runtime.workshop.cache.folder(
            "compiled", f"{self.site.key}-{self.site.runtime.name}"
        )
        return Launch(
            self.framework.command,
            log,
            env=dict.fromkeys(_THREAD_VARIABLES, str(self.threads))
            | self.framework.env
            | self.framework.paths[self.path].env,
            mounts={
                "fixture": Mount(self.fixture.shared),
                "out": Mount(out, writable=True),
                "cache": Mount(compiled, writable=True),
            },
            gpus=self.gpus,
        )
