"""A metric: one figure that can be taken from each run."""

from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.domain.run import Run
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import Case


@dataclass(frozen=True)
class Metric:
    # Its key among a cell's `metrics` in summary.json.
    name: str
    # What a chart or a sentence calls it, in small letters.
    title: str
    unit: str
    more_is_better: bool
    # Gives its value for a run that passed, or None if that run did not measure it.
    measure: Callable[[Run, Case], float | None]
    # The header of its column, where the title and the unit would be too long.
    header: str | None = None
    # What it takes to measure it, for a metric that a run may lack.
    needs: str | None = None

    @property
    def heading(self) -> str:
        """The title as it begins a heading or a sentence. A word such as p99 stays as it is."""
        return self.title if self.title[1:2].isdigit() else self.title[:1].upper() + self.title[1:]

    @property
    def is_rate(self) -> bool:
        return self.unit.endswith("/s")

    def value(self, run: Run, case: Case) -> float | None:
        """None for a value of zero too, since statistics work on logarithms."""
        measured = self.measure(run, case)
        return measured if measured and measured > 0 else None

    def score(self, value: float) -> float:
        """Turns a value so that more is better.

        Ratios, verdicts and gates are all of scores. So a ratio above 1 always means "better", and
        half the time is a ratio of 2, just as twice the throughput is.
        """
        return value if self.more_is_better else 1 / value

    def shown_unit(self, cell: CellSummary) -> str:
        """The unit in which reports show this cell's values."""
        return self.unit

    def shown_scale(self, cell: CellSummary) -> float:
        """The factor that turns a value in `unit` into one in `shown_unit`."""
        return 1
