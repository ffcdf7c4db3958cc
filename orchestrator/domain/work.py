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
    image_size: int
    task: str
    scenario: str
    device: str
    precision: str
    batch: int

    @property
    def device_kind(self) -> str:
        return self.device.partition(":")[0]

    @property
    def gpu_index(self) -> int:
        return int(self.device.partition(":")[2] or 0)

    def __str__(self) -> str:
        size = f"{self.image_size}x{self.image_size}"
        return (
            f"{self.model} {self.task}, {size}, batch {self.batch}, {self.precision}, {self.device}"
        )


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
