"""The monitor: a process beside the workers that reads the machine's sensors during turns."""

import os
from pathlib import Path
from typing import Any

from orchestrator.domain.errors import FairlapError
from orchestrator.domain.readings import Window
from orchestrator.domain.work import CellError
from orchestrator.runtimes.process import Launch, Mount, Process
from orchestrator.runtimes.runtime import Site
from orchestrator.store import hostpaths

# Docker hides this folder at its own place, so it is mounted at another.
_POWERCAP = "/sys/devices/virtual/powercap"
_TIMEOUT_S = 30


class Monitor:
    """Never raises: a monitor that fails costs its readings, and `problem` says why."""

    def __init__(self, site: Site | None, gpus: tuple[str, ...], log: Path) -> None:
        """Without a site, monitoring is off."""
        self._site = site
        self._gpus = gpus
        self._log = log
        self._process: Process | None = None
        self.problem = "monitoring was switched off"

    def start(self) -> None:
        """Before each round, so that a monitor lost in one is back for the next."""
        if self._process or not self._site:
            return
        powercap = hostpaths.reach(os.environ.get("FAIRLAP_POWERCAP") or _POWERCAP)
        # The engine may be unable to mount what we see, which costs only the energy.
        may_have = powercap.is_dir() or self._site.runtime.is_remote
        for mounts in [{"powercap": Mount(powercap, of_host=True)}] * may_have + [{}]:
            command = ["{python}", "-m", "workloads.probe.watch", *self._gpus]
            launch = Launch(
                command,
                self._log,
                mounts=mounts,
                gpus=self._gpus,
                sees_host_processes=bool(self._gpus),
            )
            try:
                self._process = self._site.start(launch)
                self._process.expect("ready", _TIMEOUT_S)
                return
            except (CellError, FairlapError) as error:
                self._lose(error)

    def begin(self) -> None:
        self._ask("begin")

    def end(self, passes: int, workers: int) -> Window | None:
        read = self._ask("end")
        return None if read is None else Window(passes=passes, workers=workers, **read)

    def close(self) -> None:
        if self._process:
            self._process.remove()
            self._process = None

    def _ask(self, command: str) -> dict[str, Any] | None:
        try:
            return self._process.ask(command, _TIMEOUT_S) if self._process else None
        except CellError as error:
            self._lose(error)
            return None

    def _lose(self, error: Exception) -> None:
        self.problem = f"the monitor failed: {error} (log: logs/{self._log.name})"
        self.close()
