"""The worker processes of one run, which are all given the same command at once."""

import json
import shutil
import time
from pathlib import Path
from typing import Any

from orchestrator.domain.work import CellError
from orchestrator.measure.launchers import launcher_for
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.runtimes.output import Reply
from orchestrator.runtimes.process import Process

# The time that thread pools get to wake after a thaw.
_THAW_S = 0.01
# The least time to wait for `ready`. A worker's timeout may have passed while another worker was
# being waited for, although its own reply arrived long before.
_LAST_LOOK_S = 0.1


class WorkerGroup:
    def __init__(self, entry: PreparedCell, log: Path) -> None:
        self._prepared = entry
        self._log = log
        self._launcher = launcher_for(entry)
        self.placements = self._launcher.placements
        # Each worker's output folder. They are always new, so that no earlier run's file can pass
        # for this one's.
        self.outs = [entry.workshop.unused_path("run") for _ in self.placements]
        self.processes: list[Process] = []
        self._launched = 0.0

    def _log_of(self, index: int) -> Path:
        if index == 0:
            return self._log
        return self._log.with_stem(f"{self._log.stem}-{self._launcher.noun}{index + 1}")

    def _launch(self, index: int) -> None:
        prepared, out = self._prepared, self.outs[index]
        out.mkdir()
        (out / "job.json").write_text(json.dumps(prepared.job()), encoding="utf-8")
        launch = self._launcher.launch(index, prepared.launch(out, self._log_of(index)))
        self.processes.append(prepared.site.start(launch))

    def _expect(self, index: int, event: str, timeout: float) -> Reply:
        try:
            return self.processes[index].expect(event, timeout, self._prepared.idle_timeout)
        except CellError as error:
            if index > 0:
                which = f"{self._launcher.noun} {index + 1}"
                error.reason += f", in {which} (log: logs/{self._log_of(index).name})"
            raise

    def launch_first(self) -> None:
        """Returns while the first wave is still setting up. `start` then waits for it."""
        self._prepared.site.runtime.wait_until_ready()
        self._launched = time.monotonic()
        for index in range(self._launcher.first_wave):
            self._launch(index)

    def start(self, timeout: float) -> tuple[float, list[Reply]]:
        """Gives the seconds that the first wave took to get ready, and every worker's reply."""
        if self.processes:
            left_s = max(_LAST_LOOK_S, round(timeout - (time.monotonic() - self._launched)))
        else:
            self.launch_first()
            left_s = timeout
        replies = [self._expect(index, "ready", left_s) for index in range(len(self.processes))]
        seconds, later = time.monotonic() - self._launched, range(len(replies), len(self.outs))
        for index in later:
            self._launch(index)
        return seconds, [*replies, *(self._expect(index, "ready", timeout) for index in later)]

    def ask(self, command: str, **arguments: Any) -> list[Reply]:
        for process in self.processes:
            process.send(command, **arguments)
        timeout = self._prepared.timeout
        return [self._expect(index, command, timeout) for index in range(len(self.outs))]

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
        """Removes the workers and their output folders. It is safe to call this twice."""
        while self.processes:
            self.processes[-1].remove()
            self.processes.pop()
        for out in self.outs:
            shutil.rmtree(out, ignore_errors=True)


# Earlier names, which released programs may still import.
Crew = WorkerGroup
