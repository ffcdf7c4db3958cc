"""One run: a fresh worker, led from its launch to its record."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import monotonic, sleep
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file

from orchestrator.analysis import check
from orchestrator.domain.catalog import Framework
from orchestrator.domain.records import ReadBack, Run, Turn
from orchestrator.domain.work import Cell, CellError, Status
from orchestrator.measure.fixtures import StoredFixture
from orchestrator.measure.pace import Pace
from orchestrator.runtimes.process import Launch, Mount, Process
from orchestrator.runtimes.runtime import Site

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# For thread pools to wake after a thaw.
_THAW_S = 0.01


@dataclass(frozen=True)
class Entry:
    """A cell with all that its workers need."""

    cell: Cell
    framework: Framework
    site: Site
    fixture: StoredFixture
    path: str
    threads: int
    gpus: tuple[str, ...]
    pace: Pace
    timeout: float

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


class Runner:
    """No step raises for a worker's fault: it is noted in `run`, and later steps do nothing."""

    def __init__(self, entry: Entry, round_: int, log: Path, shares: bool) -> None:
        """`shares`: other workers are resident, so this one is frozen between its steps."""
        self.entry = entry
        self.run = Run(cell=entry.cell.id, round=round_)
        self._log = log
        self._shares = shares
        # Always a new folder, so no earlier run's file can pass for this one's.
        self._out = entry.site.runtime.workshop.temporary("run")
        self._process: Process | None = None
        self._pass_s = 0.0

    def start(self, timeout: float | None = None) -> None:
        (self._out / "job.json").write_text(json.dumps(self.entry.job()))
        with self._noting_faults():
            launched = monotonic()
            self._process = self.entry.site.start(self.entry.launch(self._out, self._log))
            self._process.expect("ready", timeout or self.entry.timeout)
            self.run.setup_s = monotonic() - launched
            self._warm_up()
            self._check("before")
            if self._shares:
                self._process.freeze()

    def take_turn(self) -> None:
        if process := self._process:
            with self._noting_faults():
                self._wake(process)
                self._ask("turn", **self.entry.pace.turn(self._pass_s, self._shares))
                if self._shares:
                    process.freeze()

    def finish(self) -> Run:
        if process := self._process:
            with self._noting_faults():
                self._wake(process)
                self._check("after")
                self._ask("finish")
                self._collect()
        self.close()
        return self.run

    def close(self) -> None:
        if self._process:
            self._process.remove()
            self._process = None
        shutil.rmtree(self._out, ignore_errors=True)

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            try:
                yield
            except (ValueError, KeyError, TypeError, FileNotFoundError, SafetensorError) as error:
                what = f"the worker's answer is missing or malformed ({type(error).__name__})"
                raise CellError(Status.FAILED, what) from error
        except CellError as error:
            self.run.status, self.run.reason = error.status, error.reason
            if error.status not in (Status.UNSUPPORTED, Status.WRONG_OUTPUT) and self._log.exists():
                self.run.reason += f" (log: logs/{self._log.name})"
            self.close()

    def _wake(self, process: Process) -> None:
        if self._shares:
            process.thaw()
            sleep(_THAW_S)

    def _ask(self, command: str, **arguments: Any) -> dict[str, Any]:
        assert self._process
        return self._process.ask(command, self.entry.timeout, **arguments)

    def _warm_up(self) -> None:
        pace, started, passes = self.entry.pace, monotonic(), 1
        windows: list[float] = []
        while not pace.settled(windows) and not pace.gives_up(windows, monotonic() - started):
            seconds = _positive(self._ask("warm", passes=passes)["seconds"])
            self._pass_s = median(seconds)
            # The first passes only tell how many make a window.
            if sum(seconds) >= pace.window_s / 2 or passes >= pace.window_passes(self._pass_s):
                windows.append(self._pass_s)
            passes = pace.window_passes(self._pass_s)
        if not pace.settled(windows):
            self.run.warnings.append(
                "the warm-up never settled; stop other programs, or add --runs"
            )

    def _check(self, label: str) -> None:
        entry, run = self.entry, self.run
        case, fixture = entry.cell.case, entry.fixture.record
        run.read_back = ReadBack.model_validate(self._ask("outputs", label=label)["read_back"])
        run.warnings += [each for each in run.read_back.warnings if each not in run.warnings]
        check.check_read_back(run.read_back, case, entry.threads)
        outputs = {which: load_file(self._out / f"{label}-{which}.safetensors") for which in "ab"}
        error = max(
            check.output_error(outputs[which], reference, fixture.rows, case.batch)
            for which, reference in entry.fixture.references.items()
        )
        run.output_error = max(error, run.output_error or 0)
        check.check_outputs(outputs, error, check.band(fixture, case), case.precision)
        if fixture.samples and "logits" in outputs["a"]:
            run.top1 = outputs["a"]["logits"][: len(fixture.samples)].argmax(axis=1).tolist()

    def _collect(self) -> None:
        written = json.loads((self._out / "run.json").read_bytes())
        turns = [Turn.model_validate(turn) for turn in written["turns"]]
        if len(turns) != self.entry.pace.turns:
            raise ValueError("turns are missing")
        for turn in turns:
            _positive(turn.seconds)
        self.run.turns = turns
        self.run.warmup_s = _positive(written["warmup_s"])
        self.run.first_pass_s = float(written["first_pass_s"])


def _positive(seconds: list[float]) -> list[float]:
    if not seconds or not all(0 < each < float("inf") for each in seconds):
        raise ValueError("not a list of times")
    return seconds
