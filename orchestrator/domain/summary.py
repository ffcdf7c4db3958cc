"""summary.json. Its fields are a public contract: add to them, never change one."""

from typing import Literal

from orchestrator.domain.host import Host
from orchestrator.domain.published import Published
from orchestrator.domain.records import SCHEMA_VERSION
from orchestrator.domain.work import Case, Frozen, Status

Interval = tuple[float, float]
Verdict = Literal["faster", "slower", "equivalent", "inconclusive"]


class Throughput(Frozen):
    median: float | None = None
    stdev: float | None = None
    ci95: Interval | None = None


class BatchTime(Frozen):
    median: float | None = None
    p90: float | None = None
    p99: float | None = None


class CellSummary(Case):
    id: str
    contender: str
    framework: str
    version: str | None
    path: str
    path_used: str | None
    machine: str
    runtime: str | None
    schedule: str | None
    threads: int | None
    tf32: bool | None
    status: Status
    reason: str | None
    runs: int
    output_error: float | None
    tolerance: float | None
    warnings: list[str]
    throughput: Throughput = Throughput()
    batch_ms: BatchTime = BatchTime()
    setup_s: float | None = None
    top1: list[int] | None = None

    @property
    def case(self) -> Case:
        return Case(**{name: getattr(self, name) for name in Case.model_fields})


class Ratio(Frozen):
    a: str
    b: str
    ratio: float
    ci95: Interval | None
    ratio_of_medians: float
    verdict: Verdict


class Gain(Ratio):
    """One contender against itself, unpaired."""

    across: Literal["precision", "device"]


class Summary(Frozen):
    schema_version: int = SCHEMA_VERSION
    id: str
    quick: bool
    complete: bool
    runtime: str
    margin: float
    host: Host
    cells: list[CellSummary]
    ratios: list[Ratio]
    gains: list[Gain]
    # The photos that each cell's `top1` classifies.
    samples: dict[str, list[str]]
    notes: list[str]
    published: Published | None
    departures: list[str]
    repeats: str | None
    differences: list[str]
