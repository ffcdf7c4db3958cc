"""Other people's figures, which a built-in suite shows beside Fairlap's own."""

from orchestrator.domain.work import Case, Frozen


class Figure(Frozen):
    framework: str
    precision: str
    samples_per_s: float | None = None
    stdev: float | None = None
    # The leader's throughput over this framework's.
    lead: float | None = None
    spread: float


class Published(Frozen):
    source: str
    gpu: str
    leader: str
    path: str
    dataset: str
    runs: int
    cases: list[Case]
    figures: list[Figure]
    # Where Fairlap departs from the published set-up on every host.
    by_design: list[str]
