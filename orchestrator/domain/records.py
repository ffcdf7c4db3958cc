"""A result's manifest, and what it says of each cell's set-up. docs/results.md describes it."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from orchestrator.domain.fixture import Fixture, Mismatch
from orchestrator.domain.host import Host
from orchestrator.domain.options import Options
from orchestrator.domain.published import Published
from orchestrator.domain.skipped_files import SkippedFile
from orchestrator.domain.work import CasePlan, Frozen, Plan, Record, Status

SCHEMA_VERSION = 1


def now() -> str:
    """The time, as records store it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


class Environment(Frozen):
    """An image, a locked local environment, or the user's own."""

    runtime: str
    # The image's tag, or the interpreter's path.
    location: str
    python: str
    packages: dict[str, str]
    image_id: str | None = None
    base_image: str | None = None
    # None for the user's own environment.
    lock_sha256: str | None = None
    library_sha256: str | None = None


class TunedCandidate(Frozen):
    path: str
    # None where it was skipped, or the budget ran out first.
    status: Status | None
    reason: str | None = None
    # The time of a pass during tuning. It is for the record: no measured figure uses it.
    pass_s: float | None = None
    # Whether tuning left it out as unable to win. `reason` says why.
    skipped: bool = False
    # How often it was started, and its turns in all. None where they were not counted.
    launches: int | None = None
    turns: int | None = None
    # Set only where the status is wrong_output.
    mismatch: Mismatch | None = None


class TuningResult(Frozen):
    winner: str | None
    budget_s: float
    seconds: float
    entrants: list[TunedCandidate]
    cached: bool = False
    # What else was using the machine. A choice made under load is not remembered.
    load: str | None = None
    # Whether the budget left no time to launch the close candidates again.
    lacks_second_look: bool = False

    @property
    def untried(self) -> list[str]:
        """The candidates for which the budget left no time."""
        return [
            candidate.path
            for candidate in self.entrants
            if candidate.status is None and not candidate.skipped
        ]


class Peak(Frozen):
    """A library's fastest large matrix multiplication or convolution."""

    library: str
    kernel: str
    flop_per_s: float
    measured: str
    # The precision of the arithmetic. It is set only where that is not the case's own precision,
    # as for generation with 8-bit or 4-bit weights.
    arithmetic: str | None = None


class Bandwidth(Frozen):
    """The highest sustained rate at which the case's cores, or its GPU, read from memory."""

    # The sum over all instances, which read at the same time.
    bytes_per_s: float
    kernel: str
    # The size of the buffers that were read, in all instances together.
    buffer_bytes: int
    measured: str


class Operator(Frozen):
    name: str = Field(max_length=1000)
    seconds: float = Field(ge=0, le=1e7)
    calls: int = Field(ge=0, lt=2**63)


class Profile(Frozen):
    profiler: str | None
    # Why there is no profile.
    reason: str | None = None
    # The path of the trace file, within the result's folder.
    trace: str | None = None
    passes: int = 0
    # The time in all operators, summed over all passes.
    seconds: float = 0
    # The ten operators that took the most time.
    operators: list[Operator] = []


class Reported(Frozen):
    """Another program's figures for a cell."""

    samples_per_s: float = Field(gt=0, allow_inf_nan=False)
    # The sample standard deviation, not the population's.
    stdev: float | None
    batch_ms: float | None
    runs: int
    version: str | None


class Setup(Record):
    """How a cell was set up, or why it never ran."""

    environment: str | None = None
    fixture: str | None = None
    schedule: str | None = None
    tolerance: float | None = None
    race: TuningResult | None = None
    # The fastest first, which is the ceiling.
    peaks: list[Peak] = []
    # The ceiling of decoding. It is measured only for tasks that ask for it.
    bandwidth: Bandwidth | None = None
    profile: Profile | None = None
    status: Status | None = None
    reason: str | None = None
    outside: bool = False
    warnings: list[str] = []
    # The cluster node that it ran on, as a key of the manifest's `nodes`.
    node: str | None = None
    reported: Reported | None = None


class Manifest(Record):
    schema_version: int = SCHEMA_VERSION
    id: str
    created: str
    fairlap_version: str
    workloads_sha256: str
    # The hash of each --contender-dir, by its contender's name.
    contenders_sha256: dict[str, str] = {}
    options: Options
    plan: Plan
    # The version that each contender without one stood for.
    versions: dict[str, str]
    runtime: str
    host: Host
    # A hash of the host's name, which tells two machines of one kind apart.
    host_id: str | None = None
    setups: dict[str, Setup]
    environments: dict[str, Environment] = {}
    fixtures: dict[str, Fixture] = {}
    notes: list[str] = []
    published: Published | None = None
    # The id of the result that this one repeats, and what is not as it was there.
    repeats: str | None = None
    differences: list[str] = []
    complete: bool = False
    # When --resume went on with it.
    resumed: list[str] = []
    # On a cluster: each job's case, and the machines that they ran on, of which `host` is one.
    jobs: list[CasePlan] = []
    nodes: dict[str, Host] = {}
    # Whose figures these are, if not Fairlap's.
    imported: str | None = None
    anonymized: bool = False
    # The files in runs/ that are not counted. ResultFolder.contents lists them as it reads, and
    # only an anonymized copy stores any.
    skipped_files: list[SkippedFile] = []

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for copies of one result."""
        return self.id, self.created, self.host_id, self.host.machine

    @property
    def lacking_cells(self) -> set[str]:
        """The ids of the cells that have lost a run to a damaged file."""
        return {file.lacking_cell for file in self.skipped_files if file.lacking_cell}

    def host_of(self, cell: str) -> Host:
        return self.nodes.get(self.setups[cell].node or "", self.host)


class Merge(Frozen):
    """merge.json, which a merged result has for a manifest."""

    schema_version: int = SCHEMA_VERSION
    id: str
    # The folders under parts/.
    parts: list[Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]] = Field(min_length=1)
    # These stand in for each part's own.
    price: dict[str, float] = {}
    latency_budget: float | None = None


# Earlier names, which released programs may still import.
Race = TuningResult
Entrant = TunedCandidate
