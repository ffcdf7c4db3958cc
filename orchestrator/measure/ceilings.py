"""Measures the ceiling: the peak FLOP/s of each library's large kernels, cached per machine."""

import math
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from orchestrator.domain.catalog import Framework
from orchestrator.domain.host import Host
from orchestrator.domain.records import Peak
from orchestrator.domain.work import CellError, Status
from orchestrator.measure import answers
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.worker_group import WorkerGroup
from orchestrator.runtimes.runtime import WorkerEnvironment
from orchestrator.store.files import digest, write_atomically

_SECONDS = 2.0


def kernel_entry(
    entry: PreparedCell, framework: Framework, site: WorkerEnvironment
) -> PreparedCell:
    """A copy of the cell that runs a library's ceiling program, in the same instances."""
    assert framework.ceiling
    program = framework.model_copy(update={"command": framework.ceiling})
    return replace(entry, framework=program, site=site, path="stock", converted=None)


@dataclass(frozen=True)
class Ceilings:
    host: Host
    fresh: bool
    logs: Path
    _known: dict[Path, Peak | None] = field(default_factory=dict)

    def peaks(
        self, entry: PreparedCell, libraries: Iterable[tuple[Framework, WorkerEnvironment]]
    ) -> list[Peak]:
        """Each library's peak for the cell's device, precision and cores, the fastest first."""
        measured = (self._peak(kernel_entry(entry, *library)) for library in libraries)
        return sorted(filter(None, measured), key=lambda peak: -peak.flop_per_s)

    def _peak(self, entry: PreparedCell) -> Peak | None:
        environment, name = entry.site.environment, entry.framework.name
        work = entry.cell.case.precision, entry.gpus, entry.threads, entry.placements
        key = digest(self.host.machine, work, environment.runtime, environment.packages)
        file = entry.workshop.cache.root / "ceilings" / f"{name}-{key[:16]}.json"
        if file not in self._known and not self.fresh:
            with suppress(OSError, ValueError):
                stored = file.read_bytes()
                self._known[file] = Peak.model_validate_json(stored) if stored else None
        if file not in self._known:
            self._known[file] = self._measured(entry, file)
        return self._known[file]

    def _measured(self, entry: PreparedCell, file: Path) -> Peak | None:
        """Measures and caches one library's peak. Returns None if the library fails."""
        log, title = self.logs / f"ceiling-{file.stem}.log", entry.framework.title
        step = entry.workshop.progress.step(f"Measuring the ceiling in {title}", expected_s=8)
        try:
            with step, closing(WorkerGroup(entry, log)) as workers:
                kernels = [
                    answers.reply(answers.Kernel, r) for r in workers.start(entry.timeout)[1]
                ]
                passes = min(10_000, math.ceil(_SECONDS / kernels[0].pass_s))
                times = [answers.reply(answers.Warm, r) for r in workers.ask("time", passes=passes)]
        except CellError as error:
            if error.status == Status.UNSUPPORTED:
                write_atomically(file, "")
            else:
                entry.workshop.progress.say(f"{title} gives no ceiling: {error.reason}.")
            return None
        peak = Peak(
            library=entry.site.key,
            kernel=kernels[0].kernel,
            # Use the fastest pass, so that interference from other programs does not lower the
            # ceiling.
            flop_per_s=sum(k.flop / min(t.seconds) for k, t in zip(kernels, times, strict=True)),
            measured=datetime.now(UTC).isoformat(timespec="seconds"),
        )
        write_atomically(file, peak.model_dump_json())
        return peak
