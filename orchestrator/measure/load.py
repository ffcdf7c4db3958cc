"""Whether something else was using the machine while Fairlap tuned."""

import time
from collections.abc import Sequence
from statistics import median

from orchestrator.analysis.readings import disturbances
from orchestrator.domain.run import Run
from orchestrator.monitor.watch import Monitor

_SAMPLE_S = 0.2
# The machine is busy above this share of all processors' time. An idle desktop and a container
# engine use a few percent.
_BUSY = 0.15


class LoadWatch:
    def __init__(self, monitor: Monitor | None) -> None:
        """Without a monitor, no load is ever seen."""
        self._monitor = monitor
        self._utilisations: list[float] = []

    def sample(self) -> None:
        """Samples the CPU load. Call it while no worker computes, so that all load is foreign."""
        if not self._monitor:
            return
        self._monitor.begin()
        time.sleep(_SAMPLE_S)
        window = self._monitor.end(passes=0, workers=0)
        if window and window.cpu_utilisation is not None:
            self._utilisations.append(window.cpu_utilisation)

    def finding(self, runs: Sequence[Run]) -> str | None:
        """Describes the load or disturbance that most samples or most runs saw, if any."""
        if self._utilisations and (busy := median(self._utilisations)) > _BUSY:
            return f"other programs used {busy:.0%} of the processors' time"
        disturbed = [warning for run in runs if (warning := next(disturbances(run), None))]
        if 2 * len(disturbed) > len(runs):
            # What follows the semicolon is advice, which the measurement's own runs will give.
            return disturbed[0].partition(";")[0]
        return None
