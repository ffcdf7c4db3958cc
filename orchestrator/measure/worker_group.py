"""A run's workers: one, or one for each instance, which are all asked the same at once."""

import json
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.domain.work import CellError
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.runtimes.output import Reply
from orchestrator.runtimes.process import Process

# For thread pools to wake after a thaw.
_THAW_S = 0.01
# A worker whose time ran out while another was waited for may have been ready long before.
_LAST_LOOK_S = 0.1


class WorkerGroup:
    def __init__(self, entry: PreparedCell, log: Path) -> None:
        self._entry = entry
        self._log = log
        self.placements = entry.placements or (None,)
        # Always new folders, so no earlier run's file can pass for this one's.
        self.outs = [entry.workshop.unused_path("run") for _ in self.placements]
        self.processes: list[Process] = []
        self._launched = 0.0

    def _log_of(self, at: int) -> Path:
        return self._log.with_stem(f"{self._log.stem}-instance{at + 1}") if at else self._log

    def _launch(self, at: int) -> None:
        entry, out = self._entry, self.outs[at]
        out.mkdir()
        (out / "job.json").write_text(json.dumps(entry.job()), encoding="utf-8")
        launch = replace(entry.launch(out, self._log_of(at)), placement=self.placements[at])
        self.processes.append(entry.site.start(launch))

    def _expect(self, at: int, event: str, timeout: float) -> Reply:
        try:
            return self.processes[at].expect(event, timeout, self._entry.idle_timeout)
        except CellError as error:
            if at:
                error.reason += f", in instance {at + 1} (log: logs/{self._log_of(at).name})"
            raise

    def launch_first(self) -> None:
        """Returns while the worker is still setting up. `start` then waits for it."""
        self._entry.site.runtime.wait_until_ready()
        self._launched = time.monotonic()
        self._launch(0)

    def start(self, timeout: float) -> tuple[float, list[Reply]]:
        """Gives the first's time to get ready, and the replies. It starts alone, and so fills the
        compilers' caches for the others."""
        if self.processes:
            left_s = max(_LAST_LOOK_S, round(timeout - (time.monotonic() - self._launched)))
        else:
            self.launch_first()
            left_s = timeout
        reply = self._expect(0, "ready", left_s)
        seconds, others = time.monotonic() - self._launched, range(1, len(self.outs))
        for at in others:
            self._launch(at)
        return seconds, [reply, *(self._expect(at, "ready", timeout) for at in others)]

    def ask(self, command: str, **arguments: Any) -> list[Reply]:
        for process in self.processes:
            process.send(command, **arguments)
        return [self._expect(at, command, self._entry.timeout) for at in range(len(self.outs))]

    def collect(self, *names: str) -> None:
        """Makes sure that these files of each worker's are in its folder among `outs`."""
        for process, out in zip(self.processes, self.outs, strict=True):
            process.collect(out, *names)

    def freeze(self) -> None:
        for process in self.processes:
            process.freeze()

    def thaw(self) -> None:
        for process in self.processes:
            process.thaw()
        time.sleep(_THAW_S)

    def close(self) -> None:
        """Safe to repeat."""
        while self.processes:
            self.processes[-1].remove()
            self.processes.pop()
        for out in self.outs:
            shutil.rmtree(out, ignore_errors=True)


# Earlier names, which released programs may still import.
Crew = WorkerGroup
