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

    @property
    def device_kind(self) -> str:
        return self.device.partition(":")[0]

    @property
    def gpu_index(self) -> int:
        return int(self.device.partition(":")[2] or 0)

    def __str__(self) -> str:
        size = f"{self.image_size}x{self.image_size}" if self.image_size else None
        work = (f"{self.model} {self.task}", size, self.axes, f"batch {self.batch}")
        layout = self.layout and f"{self.layout} ({self.instances} x {self.cores_per_instance})"
        return ", ".join(filter(None, (*work, self.precision, self.device, layout)))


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
