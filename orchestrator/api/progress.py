"""Progress for a program: events for its callback, or the console's lines if it asks for them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from orchestrator.domain.errors import UsageError
from orchestrator.domain.progress import Progress, Step
from orchestrator.report.progress import ConsoleProgress

EventKind = Literal["message", "started", "updated", "finished"]


@dataclass(frozen=True)
class ProgressEvent:
    """A line that the command would print, or news of a lengthy step such as a build."""

    kind: EventKind
    # The message, or the title of the step. The other fields are set only for a step.
    text: str
    # What the step is doing now.
    detail: str = ""
    # From 0 to 1, or None if the size of the step is unknown.
    share_done: float | None = None
    elapsed_s: float | None = None
    # An estimate, or None if there is none.
    left_s: float | None = None


ProgressCallback = Callable[[ProgressEvent], object]


class _ObservedStep(Step):
    """Calls `on_change` when it advances, or gets another detail."""

    def __init__(
        self,
        title: str,
        total: float | None,
        expected_s: float | None,
        on_change: Callable[[Step], None],
    ) -> None:
        super().__init__(title, total, expected_s)
        self._on_change = on_change

    def advance(self, amount: float = 1) -> None:
        super().advance(amount)
        self._on_change(self)

    def __setattr__(self, name: str, value: object) -> None:
        is_news = name == "detail" and value != self.detail
        super().__setattr__(name, value)
        if is_news:
            self._on_change(self)


class _CallbackProgress(Progress):
    def __init__(self, callback: ProgressCallback) -> None:
        self._callback = callback
        self._is_stopping = False

    def _send(self, event: ProgressEvent) -> None:
        try:
            self._callback(event)
        except KeyboardInterrupt:
            # A callback that wants to stop may raise at every event. Only the first time counts,
            # or it would also interrupt the saving of the result.
            if not self._is_stopping:
                self._is_stopping = True
                raise

    def _send_step(self, step: Step, kind: EventKind = "updated") -> None:
        share_done = min(step.done / step.total, 1) if step.total else None
        left_s = None if step.left_s is None else max(step.left_s, 0)
        self._send(ProgressEvent(kind, step.title, step.detail, share_done, step.elapsed_s, left_s))

    def say(self, message: str) -> None:
        self._send(ProgressEvent("message", message))

    @contextmanager
    def step(
        self, title: str, total: float | None = None, expected_s: float | None = None
    ) -> Iterator[Step]:
        step = _ObservedStep(title, total, expected_s, self._send_step)
        self._send_step(step, "started")
        yield step
        self._send_step(step, "finished")


class RecordedProgress(Progress):
    """Shows progress as the `progress` argument asks, and keeps the messages for the result."""

    def __init__(self, wanted: ProgressCallback | bool | None) -> None:
        self.messages: list[str] = []
        self._shown: Progress
        if callable(wanted):
            self._shown = _CallbackProgress(wanted)
        elif wanted is None or isinstance(wanted, bool):
            self._shown = ConsoleProgress() if wanted else Progress()
        else:
            raise UsageError(
                f"progress must be True, or a function that takes an event; not {wanted!r:.80}."
            )

    def say(self, message: str) -> None:
        self.messages.append(message)
        self._shown.say(message)

    @contextmanager
    def step(
        self, title: str, total: float | None = None, expected_s: float | None = None
    ) -> Iterator[Step]:
        with self._shown.step(title, total, expected_s) as step:
            yield step
