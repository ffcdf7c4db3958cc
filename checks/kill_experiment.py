"""`make check-kills`: SIGKILL at seeded moments, each followed by --resume, on real workers.

A result is killed up to twice, the second time while it is being resumed. Each moment is drawn
over the time that an undisturbed measurement takes, from when its result first exists.

Usage: python -m checks.kill_experiment [KILLS [RUNTIME...]]
"""

import itertools
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import docker
import psutil

from checks.targets import tell
from orchestrator.app.results.reports import summary_of
from orchestrator.runtimes.docker.engine import OWNER_LABEL
from orchestrator.store.cache import Cache
from orchestrator.store.results import ResultFolder

ROUNDS = 2
FLAGS = (
    *("--frameworks", "pytorch:eager,pytorch:eager", "--batch", "16", "--device", "cpu"),
    *("--runs", str(ROUNDS), "--run-seconds", "0.8", "--threads", "1"),
)


class Trial:
    """One measurement, which is killed and resumed until its result is complete."""

    def __init__(self, results: Path, runtime: str, schedule: str) -> None:
        self._results = results
        self._runtime = runtime
        self._finished: dict[Path, bytes] = {}
        self._others = self._workers()
        self._behind: set[str] = set()
        self._outlived: set[str] = set()
        self._process = self._start(*FLAGS, "--runtime", runtime, "--schedule", schedule)
        while not ResultFolder.stored(str(results)):
            if self._process.poll() is not None:
                sys.exit(f"The measurement did not start: see `orchestrate run {' '.join(FLAGS)}`.")
            time.sleep(0.01)
        (self._folder,) = ResultFolder.stored(str(results))

    def _start(self, *flags: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "orchestrator", "run", "--results-dir", str(self._results)]
        quiet = subprocess.DEVNULL
        return subprocess.Popen([*command, *flags], stdout=quiet, stderr=quiet)

    def _workers(self) -> set[str]:
        found = {
            str(each.pid)
            for each in psutil.process_iter(["environ"])
            if (each.info["environ"] or {}).get("WORKER_OWNER", "").startswith(str(Cache().root))
        }
        if self._runtime == "docker":
            listed = docker.from_env().api.containers(all=True, filters={"label": OWNER_LABEL})
            found |= {each["Id"] for each in listed}
        return found

    def kill_and_resume(self, after_s: float) -> str | None:
        """Kills the measurement after `after_s`, and resumes it. None if it had already ended."""
        try:
            self._wait(after_s)
        except subprocess.TimeoutExpired:
            files = self._folder.path.glob("runs/[!.]*")
            # Remember the run files before the kill, to detect any that the kill damages.
            self._finished = {file: file.read_bytes() for file in files} | self._finished
            self._process.kill()
            self._process.wait()
            stored = summary_of(self._folder)
            self._behind = self._workers() - self._others
            self._process = self._start("--resume", "latest")
            counted = sum(cell.runs for cell in stored.cells)
            return f"{counted} runs counted, {len(self._behind)} workers behind"
        return None

    def _wait(self, seconds: float) -> int:
        """Waits for the orchestrator, and notes old workers that outlive a new worker's start."""
        until = time.monotonic() + seconds
        while self._behind and self._process.poll() is None and time.monotonic() < until:
            if self._workers() - self._others - self._behind:
                self._outlived |= self._workers() & self._behind
                self._behind = set()
            time.sleep(0.1)
        return self._process.wait(max(0, until - time.monotonic()))

    def faults(self) -> Iterator[str]:
        if code := self._wait(600):
            yield f"exit code {code}"
        if self._outlived:
            yield f"{len(self._outlived)} workers outlived the next start"
        summary = summary_of(self._folder)
        if not summary.complete or [ratio.rounds for ratio in summary.ratios] != [ROUNDS]:
            yield "the result is not whole"
        for file, content in self._finished.items():
            if not file.exists() or file.read_bytes() != content:
                yield f"{file.name} was lost or changed"
        if left := self._workers() - self._others:
            yield f"{len(left)} workers are left"


def main(kills: int, runtimes: list[str], work: Path) -> int:
    seeded, done, broken = random.Random(0), 0, 0
    folders = (work / str(number) for number in itertools.count())
    takes_s = {}
    # Twice each, since the first may have to build, and only the second's time is kept.
    for runtime in runtimes * 2:
        trial, started = Trial(next(folders), runtime, "alternate"), time.monotonic()
        if faults := list(trial.faults()):
            sys.exit(f"Undisturbed, in the {runtime} runtime: {'; '.join(faults)}.")
        takes_s[runtime] = time.monotonic() - started
    kinds = itertools.cycle(itertools.product(("alternate", "sequential"), runtimes))
    while done < kills:
        schedule, runtime = next(kinds)
        trial = Trial(next(folders), runtime, schedule)
        for _ in range(min(2, kills - done)):
            moment = seeded.uniform(0, takes_s[runtime])
            if found := trial.kill_and_resume(moment):
                done += 1
                print(f"{done}: {runtime}, {schedule}, at {moment:.2f} s: {found}", flush=True)
        faults = list(trial.faults())
        broken += bool(faults)
        print(f"   resumed: {'; '.join(faults) or 'whole'}", flush=True)
    return int(not tell(f"{done} kills, {broken} results with a fault", "none", not broken))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        count = int(sys.argv[1]) if len(sys.argv) > 1 else 50
        sys.exit(main(count, sys.argv[2:] or ["docker", "local"], Path(folder)))
