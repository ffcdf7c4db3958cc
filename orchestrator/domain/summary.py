"""summary.json and compare's JSON. Their fields are a public contract: add, never change."""

from typing import Literal

from orchestrator.domain.host import Host
from orchestrator.domain.published import Published
from orchestrator.domain.readings import Readings
from orchestrator.domain.records import SCHEMA_VERSION, Peak, Profile
from orchestrator.domain.work import Case, Frozen, Status

Interval = tuple[float, float]
Verdict = Literal["faster", "slower", "equivalent", "inconclusive"]
Outcome = Literal["passed", "undecided", "tripped"]


class Throughput(Frozen):
    median: float | None = None
    stdev: float | None = None
    ci95: Interval | None = None


class BatchTime(Frozen):
    median: float | None = None
    p50: float | None = None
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
    startup_s: float | None = None
    compile_s: float | None = None
    first_pass_s: float | None = None
    readings: Readings | None = None
    top1: list[int] | None = None
    reference: str | None = None
    # With the reference's classes, over `top1_samples` inputs.
    top1_agreement: float | None = None
    top1_samples: int | None = None
    accuracy: float | None = None
    reference_accuracy: float | None = None
    int8_share: float | None = None
    flop_per_s: float | None = None
    ceiling: Peak | None = None
    ceiling_share: float | None = None
    profile: Profile | None = None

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
    # For a paired ratio: the rounds behind it, and about how many in all would settle it.
    rounds: int | None = None
    rounds_needed: int | None = None


class Gain(Ratio):
    """One contender against itself, unpaired."""

    across: Literal["precision", "device"]


class Check(Frozen):
    """A cell's throughput over its baseline's."""

    cell: str | None
    baseline: str
    label: str
    ratio: float | None = None
    interval: Interval | None = None
    outcome: Outcome
    # Why there is no interval.
    reason: str | None = None


class Gate(Frozen):
    """--fail-slower."""

    limit: float
    # Of each check's interval, such that all hold together 95 times in 100.
    confidence: float
    checks: list[Check]
    outcome: Outcome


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
    gate: Gate | None = None
    # Whether --resume would try a failed run or set-up again.
    resumable: bool = False


class Match(Frozen):
    """The same work in two results. The ratio is the new throughput over the old."""

    old: CellSummary
    new: CellSummary
    ratio: float | None = None
    ci95: Interval | None = None
    verdict: Verdict | None = None


class Comparison(Frozen):
    schema_version: int = SCHEMA_VERSION
    old: str
    new: str
    paired: bool = False
    margin: float
    # --drift; None where each result's own deviation between runs stood for it.
    drift: float | None
    cells: list[Match]
    only_old: list[CellSummary]
    only_new: list[CellSummary]
    differences: list[str]
    notes: list[str]
    gate: Gate | None
