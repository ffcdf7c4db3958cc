"""Who runs what: contenders, cases, cells and the plan that orders them."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict

BEST = "best"


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Status(StrEnum):
    OK = "ok"
    WRONG_OUTPUT = "wrong_output"
    FAILED = "failed"
    OUT_OF_MEMORY = "out_of_memory"
    TIMED_OUT = "timed_out"
    UNSUPPORTED = "unsupported"
    UNAVAILABLE = "unavailable"


class CellError(Exception):
    """Ends one cell, or one run of it, and nothing else.

    `outside`: the cause lay outside the contender, as a full disk does, so another try may work.
    """

    def __init__(self, status: Status, reason: str, outside: bool = False) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason
        self.outside = outside


class Contender(Frozen):
    # As the user would write it: pytorch, pytorch:stock, pytorch@2.13.0:best.
    name: str
    framework: str
    # None for the framework's default.
    version: str | None
    path: str
    # Asked for by name, so that its absence is an error.
    named: bool


class Case(Frozen):
    model: str
    # None for a model that takes no image, or has a size of its own.
    image_size: int | None
    task: str
    scenario: str
    device: str
    precision: str
    # Of each instance.
    batch: int
    # --axes, as NAME=SIZE,...
    axes: str | None = None
    # In words. None for one worker that is not pinned.
    layout: str | None = None
    instances: int = 1
    cores_per_instance: int | None = None
    sequence_length: int | None = None
    # Where the input is when a pass begins: resident on the device, or with the host.
    inputs: str = "resident"
    # A matrix's side, or a transfer's bytes.
    size: int | None = None
    # Its direction and kind of memory, in words.
    transfer: str | None = None
    # A loader's.
    workers: int | None = None

    @property
    def device_kind(self) -> str:
        return self.device.partition(":")[0]

    @property
    def gpu_index(self) -> int:
        return int(self.device.partition(":")[2] or 0)

    def but(self, **changes: object) -> "Case":
        return Case(**{name: getattr(self, name) for name in Case.model_fields} | changes)

    @property
    def plain(self) -> "Case":
        """With cuda:0 as cuda, so that two results' cases can be matched."""
        return self.but(device=self.device.removesuffix(":0"))

    @property
    def work(self) -> str:
        """What is computed, whatever the batch and the means."""
        side = self.size if self.task == "matmul" else self.image_size
        parts = (
            self.task if self.model == self.task else f"{self.model} {self.task}",
            side and f"{side}x{side}",
            self.transfer,
            self.transfer and self.size and in_bytes(self.size),
            self.sequence_length and f"{self.sequence_length} tokens",
            self.axes,
            self.inputs == "host" and "inputs from the host",
        )
        return ", ".join(str(part) for part in parts if part)

    def __str__(self) -> str:
        parts = (
            self.work,
            self.batch and self.model != self.task and f"batch {self.batch}",
            self.workers is not None and f"{self.workers} worker{'s' * (self.workers != 1)}",
            self.task not in ("transfer", "loader") and self.precision,
            self.device,
            self.layout and f"{self.layout} ({self.instances} x {self.cores_per_instance})",
        )
        return ", ".join(str(part) for part in parts if part)


def in_bytes(size: int) -> str:
    units = ((2**30, "GiB"), (10**9, "GB"), (2**20, "MiB"), (10**6, "MB"), (2**10, "KiB"))
    return next((f"{size // n} {name}" for n, name in units if size % n == 0), f"{size} B")


class Unit(Frozen):
    """What a model's throughput is usually counted in."""

    name: str = "samples"
    per_sample: float = 1


class Epoch(Frozen):
    samples: int
    # The data set; None for --epoch-samples.
    of: str | None = None


class Placement(Frozen):
    """Where one instance is pinned: a logical processor of each of its cores, and their nodes."""

    cpus: list[int]
    nodes: list[int]


class Cell(Frozen):
    id: str
    contender: Contender
    case: Case


def rotated(order: list[str], by: int) -> list[str]:
    at = by % len(order)
    return order[at:] + order[:at]


class Heat(Frozen):
    """One case, its cells, and for each round their ids in running order."""

    case: Case
    cells: list[Cell]
    rounds: list[list[str]]
    placements: list[Placement] = []
    unit: Unit = Unit()
    epoch: Epoch | None = None

    def order(self, number: int) -> list[str]:
        """The rotation goes on into the rounds that --until adds. The first round is 1."""
        return rotated(self.rounds[0], number - 1)


class Plan(Frozen):
    seed: int
    threads: int
    heats: list[Heat]

    @property
    def cells(self) -> list[Cell]:
        return [cell for heat in self.heats for cell in heat.cells]
