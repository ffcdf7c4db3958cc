"""One run: a fresh worker, led from its launch to its record."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from orchestrator.analysis import check
from orchestrator.domain.records import Run
from orchestrator.domain.work import CellError, Status
from orchestrator.measure import answers
from orchestrator.measure.disk import blaming_a_full_disk
from orchestrator.measure.entry import Entry
from orchestrator.monitor.watch import Monitor
from orchestrator.runtimes.process import Process

# For thread pools to wake after a thaw.
_THAW_S = 0.01


class Runner:
    """No step raises for a worker's fault: it is noted in `run`, and later steps do nothing."""

    def __init__(
        self, entry: Entry, run: Run, log: Path, shares: bool, monitor: Monitor | None = None
    ) -> None:
        """`shares`: other workers are resident, so this one is frozen between its steps."""
        self.entry = entry
        self.run = run
        self._log = log
        self._shares = shares
        self._monitor = monitor
        self._workshop = entry.site.runtime.workshop
        # Always a new folder, so no earlier run's file can pass for this one's.
        self._out = self._workshop.unused_path("run")
        self._process: Process | None = None
        self._turn: dict[str, int] = {}

    @property
    def is_resident(self) -> bool:
        return self._process is not None

    def start(self, timeout: float | None = None) -> None:
        entry = self.entry
        self.run.started = time.time()
        with self._noting_faults():
            self._out.mkdir()
            (self._out / "job.json").write_text(json.dumps(entry.job()))
            entry.site.runtime.wait_until_ready()
            launched = time.monotonic()
            self._process = entry.site.start(entry.launch(self._out, self._log))
            self._process.expect("ready", timeout or entry.timeout, entry.idle_timeout)
            self.run.setup_s = time.monotonic() - launched
            self._warm_up()
            self._check("before")
            if self._shares:
                self._process.freeze()

    def take_turn(self, resident: int) -> None:
        if not (process := self._process):
            return
        monitor, turn = self._monitor, self._turn
        with self._noting_faults():
            self._wake(process)
            if monitor:
                monitor.begin()
            try:
                self._ask("turn", **turn)
            finally:
                passes = turn["lead_in"] + turn["timings"] * turn["depth"]
                if monitor and (window := monitor.end(passes, resident)):
                    self.run.windows.append(window)
                elif monitor:
                    self.run.unmonitored = monitor.problem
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
        self.run.ended = time.time()
        return self.run

    def close(self) -> None:
        if self._process:
            self._process.remove()
            self._process = None
        shutil.rmtree(self._out, ignore_errors=True)

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            with blaming_a_full_disk(self._workshop.scratch):
                yield
        except CellError as error:
            self.close()
            run = self.run
            run.status, run.reason, run.outside = error.status, error.reason, error.outside
            if error.status != Status.UNSUPPORTED:
                run.reason += self._logged(error.reason)

    def _logged(self, reason: str) -> str:
        """Every fault has a log to point to, even that of a worker that printed nothing."""
        try:
            with self._log.open("a") as log:
                log.write(f"\nFairlap ended this run: {reason}\n")
        except OSError:
            return ""
        return f" (log: logs/{self._log.name})"

    def _wake(self, process: Process) -> None:
        if self._shares:
            process.thaw()
            time.sleep(_THAW_S)

    def _ask(self, command: str, **arguments: Any) -> dict[str, Any]:
        assert self._process
        return self._process.ask(command, self.entry.timeout, self.entry.idle_timeout, **arguments)

    def _warm_up(self) -> None:
        pace, started, passes, spent_s = self.entry.pace, time.monotonic(), 1, 0.0
        windows: list[float] = []
        while not pace.settled(windows) and not pace.gives_up(windows, spent_s):
            warm = answers.reply(answers.Warm, self._ask("warm", passes=passes))
            pass_s, window_s = median(warm.seconds), sum(warm.seconds)
            spent_s = max(spent_s + window_s, time.monotonic() - started)
            # The first passes only tell how many make a window.
            if window_s >= pace.window_s / 2 or passes >= pace.window_passes(pass_s):
                windows.append(pass_s)
            passes = pace.window_passes(pass_s)
        self._turn = pace.turn(pass_s, warm.sync_s, self._shares)
        if not pace.settled(windows):
            self.run.warnings.append(
                "the warm-up never settled; stop other programs, or add --runs"
            )

    def _check(self, label: str) -> None:
        entry, run = self.entry, self.run
        case, fixture, references = entry.cell.case, entry.fixture.record, entry.fixture.references
        run.read_back = answers.reply(answers.Outputs, self._ask("outputs", label=label)).read_back
        run.warnings = list(dict.fromkeys(run.warnings + run.read_back.warnings))
        check.check_read_back(run.read_back, case, entry.threads)
        outputs = {
            which: answers.tensors(self._out / f"{label}-{which}.safetensors", exact, case.batch)
            for which, exact in references.items()
        }
        error = max(
            check.output_error(outputs[which], exact, fixture.rows, case.batch)
            for which, exact in references.items()
        )
        run.output_error = max(error, run.output_error or 0)
        check.check_outputs(outputs, error, check.band(fixture, case), case.precision)
        if fixture.samples and "logits" in outputs["a"]:
            run.top1 = outputs["a"]["logits"][: len(fixture.samples)].argmax(axis=1).tolist()

    def _collect(self) -> None:
        record, run = answers.record(self._out / "run.json"), self.run
        asked = [(self._turn["depth"], self._turn["timings"])] * self.entry.pace.turns
        if [(turn.depth, len(turn.seconds)) for turn in record.turns] != asked:
            raise CellError(Status.FAILED, "the worker's run.json holds other turns than it took")
        run.turns, run.warmup_s = record.turns, record.warmup_s
        run.first_pass_s, run.compile_s = record.first_pass_s, record.compile_s
        run.peak_host_memory_bytes = record.peak_memory_bytes or None
