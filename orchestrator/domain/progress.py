"""How lengthy work tells the user where it stands."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic


@dataclass
class Step:
    """One lengthy piece of work, such as a build or the rounds of a case."""

    title: str
    # The time left is estimated from `done` and `total`. Until something is done, it comes from
    # `expected_s`, which is a guess at the whole step's seconds.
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
    """Shows nothing. Its subclasses write to the console or call a program's callback."""

    def say(self, message: str) -> None:
        """Shows one line, which stays on the screen."""

    @contextmanager
    def step(
        self, title: str, total: float | None = None, expected_s: float | None = None
    ) -> Iterator[Step]:
        yield Step(title, total, expected_s)
