"""Measures the ceiling of decoding: how fast memory can be read, cached per machine."""

from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from orchestrator.domain.catalog import Framework
from orchestrator.domain.host import Host
from orchestrator.domain.protocol import BandwidthReadyReply, ReadReply
from orchestrator.domain.records import Bandwidth, now
from orchestrator.domain.work import CellError
from orchestrator.measure import answers
from orchestrator.measure.ceilings import in_precision, program_entry
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.worker_group import WorkerGroup
from orchestrator.runtimes.runtime import WorkerEnvironment
from orchestrator.store.files import digest, write_atomically

_TURN_SECONDS = 0.3
# The fastest kernel gets more turns, so that a moment's interference does not lower the ceiling.
_FURTHER_TURNS = 8


def bytes_per_s(buffers: Sequence[int], seconds: Sequence[Sequence[float]]) -> float:
    """The rate of all instances together, from each one's buffer size and the times of its passes.

    Instances compete for the memory, so one's fastest pass comes while another waits. The median
    pass gives a rate that they reach at the same time.
    """
    return sum(size / median(times) for size, times in zip(buffers, seconds, strict=True))


def _fastest_kernel(workers: WorkerGroup, timeout: float) -> Bandwidth:
    ready = [answers.reply(BandwidthReadyReply, reply) for reply in workers.start(timeout)[1]]
    buffers = [reply.buffer_bytes for reply in ready]

    def turn(kernel: str) -> float:
        replies = workers.ask("read", kernel=kernel, seconds=_TURN_SECONDS)
        return bytes_per_s(buffers, [answers.reply(ReadReply, r).seconds for r in replies])

    rate, kernel = max((turn(kernel), kernel) for kernel in 2 * ready[0].kernels)
    return Bandwidth(
        bytes_per_s=max(rate, *(turn(kernel) for _ in range(_FURTHER_TURNS))),
        kernel=kernel,
        buffer_bytes=sum(buffers),
        measured=now(),
    )


@dataclass(frozen=True)
class Bandwidths:
    host: Host
    fresh: bool
    logs: Path
    _known: dict[Path, Bandwidth | None] = field(default_factory=dict)

    def of(
        self, entry: PreparedCell, libraries: Iterable[tuple[Framework, WorkerEnvironment]]
    ) -> Bandwidth | None:
        """The bandwidth of the cell's device and cores, from the first library that measures it."""
        entry = in_precision(entry, "fp32")
        programs = (
            program_entry(entry, framework, site, framework.bandwidth)
            for framework, site in libraries
            if framework.bandwidth
        )
        return next(filter(None, map(self._bandwidth, programs)), None)

    def _bandwidth(self, entry: PreparedCell) -> Bandwidth | None:
        means = entry.gpus, entry.threads, entry.placements, entry.site.environment.runtime
        key = digest(self.host.machine, means)
        file = entry.workshop.cache.root / "ceilings" / f"bandwidth-{key[:16]}.json"
        if file not in self._known and not self.fresh:
            with suppress(OSError, ValueError):
                self._known[file] = Bandwidth.model_validate_json(file.read_bytes())
        if file not in self._known:
            self._known[file] = self._measured(entry, file)
        return self._known[file]

    def _measured(self, entry: PreparedCell, file: Path) -> Bandwidth | None:
        """Measures and caches the bandwidth. Returns None if the program fails."""
        log, progress = self.logs / f"ceiling-{file.stem}.log", entry.workshop.progress
        step = progress.step("Measuring the memory bandwidth", expected_s=10)
        try:
            with step, closing(WorkerGroup(entry, log)) as workers:
                bandwidth = _fastest_kernel(workers, entry.timeout)
        except CellError as error:
            progress.say(f"The memory bandwidth could not be measured: {error.reason}.")
            return None
        write_atomically(file, bandwidth.model_dump_json())
        return bandwidth
