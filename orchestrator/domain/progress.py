"""How long work tells the user where it is. This base class says nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic


@dataclass
class Step:
    title: str
    # Time left is reckoned from the share done, or from a guess until some is.
    total: float | None = None
    expected_s: float | None = None
    done: float = 0
    detail: str = ""
    started: float = field(default_factory=monotonic)
    _ends: float | None = None

    def advance(self, amount: float = 1) -> None:
        self.done += amount
        if self.total and self.done:
            self._ends = self.started + self.elapsed_s * self.total / self.done

    @property
    def elapsed_s(self) -> float:
        return monotonic() - self.started

    @property
    def left_s(self) -> float | None:
        if self._ends is not None:
            return self._ends - monotonic()
        return None if self.expected_s is None else self.expected_s - self.elapsed_s


class Progress:
    def say(self, message: str) -> None:
        """One line that stays on the screen."""

    @contextmanager
    def step(
        self, title: str, total: float | None = None, expected_s: float | None = None
    ) -> Iterator[Step]:
        yield Step(title, total, expected_s)
