"""A worker as a child process."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from orchestrator.domain.work import CellError, Status
from orchestrator.runtimes.process import Process


class LocalProcess(Process):
    def __init__(self, command: list[str], env: dict[str, str], cwd: Path, log: Path) -> None:
        super().__init__(log)
        with log.open("ab") as stderr:
            try:
                # A group of its own, so that signals reach its compilers too. It stays in our
                # session: if we are killed, the kernel hangs up on a frozen, orphaned group.
                self._child = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    env=env,
                    cwd=cwd,
                    process_group=0,
                )
            except OSError as error:
                reason = f"cannot start {command[0]}: {error.strerror}"
                raise CellError(Status.FAILED, reason) from None
        assert self._child.stdin
        assert self._child.stdout
        self._stdin = self._child.stdin
        self._removed = False
        self._listen(self._child.stdout)

    def _write(self, line: bytes) -> None:
        self._stdin.write(line)
        self._stdin.flush()

    def _exit_code(self) -> int | None:
        try:
            return self._child.wait(timeout=30)
        except subprocess.TimeoutExpired:
            return None

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, number)

    def freeze(self) -> None:
        self._signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal(signal.SIGCONT)

    def remove(self) -> None:
        if not self._removed:
            self._signal(signal.SIGKILL)
            self._child.wait()
            self._removed = True
            with suppress(OSError):
                self._stdin.close()
