"""summary.json. Its fields are a public contract: add, never change."""

from typing import Literal

from orchestrator.domain.host import Host
from orchestrator.domain.published import Published
from orchestrator.domain.readings import Readings
from orchestrator.domain.records import SCHEMA_VERSION, Peak, Profile
from orchestrator.domain.work import Case, Epoch, Frozen, Status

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
    # The throughput again, in the model's usual unit.
    unit: str = "samples"
    units_per_s: float | None = None
    # In training: the error of the weight updates, and an epoch's time at this throughput.
    update_error: float | None = None
    epoch: Epoch | None = None
    projected_epoch_s: float | None = None
    price_per_hour: float | None = None
    cost_per_million: float | None = None
    # The part that measured it, where there are several.
    part: str | None = None
    gpu_uuid: str | None = None
    # False for imported figures, of which nobody knows what was computed.
    checked: bool = True
    # What the worker computed with, as in {"blas": "MKL 2025.3", "cudnn": "9.24.0"}.
    libraries: dict[str, str] = {}
    # A batch's time between two GPU events, where the framework has them.
    device_batch_ms: float | None = None

    @property
    def case(self) -> Case:
        return self.but()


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
    paired: bool = True


class Gain(Ratio):
    """One contender against itself, unpaired."""

    across: Literal["precision", "device", "inputs", "loader", "gpu"]


class Point(Frozen):
    at: int
    gain: Gain


class Crossover(Frozen):
    """One contender on a GPU over itself on the CPU, along the batch or a matrix's size."""

    axis: Literal["batch", "size"]
    points: list[Point]
    # The first point from which the GPU is shown to be faster at every one.
    ahead_from: int | None
    # The last point at which it is shown to be slower.
    behind_until: int | None


class Choice(Frozen):
    """Among all the cells that did one work, at whatever batch and by whatever means."""

    goal: Literal["fastest", "cheapest", "most_frugal", "within_budget"]
    work: str
    # None where the data cannot tell.
    cell: str | None
    # Those that may be the best, the likeliest first.
    among: list[str] = []
    reason: str | None = None


class Part(Frozen):
    """One of the results in a merged one, or a cluster's nodes of one kind."""

    id: str
    machine: str
    host: Host
    runtime: str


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
    crossovers: list[Crossover] = []
    choices: list[Choice] = []
    latency_budget: float | None = None
    # Where there are several, `host` and `runtime` are the first one's.
    parts: list[Part] = []
    # Whose figures these are, if not Fairlap's.
    imported: str | None = None

    def host_of(self, cell: CellSummary) -> Host:
        return next((part.host for part in self.parts if part.id == cell.part), self.host)
