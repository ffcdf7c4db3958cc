"""Progress on stderr: one live line on a terminal, a line now and then anywhere else."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from orchestrator.domain.progress import Progress, Step
from orchestrator.report.text import printable

_LINE_EVERY_S = 20


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def status(step: Step) -> str:
    if (left := step.left_s) is None:
        estimate = ""
    elif left < 1:
        estimate = ", longer than expected"
    else:
        estimate = f", about {_duration(left)} left"
    detail = f"{step.detail}; " if step.detail else ""
    return printable(f"{step.title} ({detail}{_duration(step.elapsed_s)} gone{estimate})")


class ConsoleProgress(Progress):
    def say(self, message: str) -> None:
        print(printable(message), file=sys.stderr, flush=True)

    @contextmanager
    def step(
        self, title: str, total: float | None = None, expected_s: float | None = None
    ) -> Iterator[Step]:
        step = Step(title, total, expected_s)
        with self._live(step) if sys.stderr.isatty() else self._lines(step):
            yield step
        self.say(f"{title}: took {_duration(step.elapsed_s)}.")

    @contextmanager
    def _live(self, step: Step) -> Iterator[None]:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        with Live(
            console=Console(stderr=True),
            get_renderable=lambda: Text(status(step)),
            refresh_per_second=1,
            transient=True,
            redirect_stdout=False,
        ):
            yield

    @contextmanager
    def _lines(self, step: Step) -> Iterator[None]:
        ended = Event()

        def tick() -> None:
            while not ended.wait(_LINE_EVERY_S):
                self.say(status(step))

        self.say(status(step))
        Thread(target=tick, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
