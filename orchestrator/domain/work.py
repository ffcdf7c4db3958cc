"""Who runs what: contenders, cases, cells and the plan that orders them."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from orchestrator.domain.registry import task_named

BEST = "best"
# The parameter that gives a case's input size in words, if that is no square or number of tokens.
INPUT_LABEL = "input"


def check_field_names(record: type[BaseModel], names: Iterable[str]) -> None:
    if unknown := sorted(set(names) - record.model_fields.keys()):
        raise TypeError(f"{record.__name__} has no field {', '.join(map(repr, unknown))}")


class Record(BaseModel):
    """Copying one with a misspelt field is an error, where pydantic would let it pass."""

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        check_field_names(type(self), update or ())
        return super().model_copy(update=update, deep=deep)


class Frozen(Record):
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
    # Whether the user asked for it by name, so that its absence is an error.
    named: bool


def _as_sorted_pairs(parameters: object) -> object:
    return tuple(sorted(parameters.items())) if isinstance(parameters, dict) else parameters


# A map in files. In memory it is pairs, so that a case can be a dictionary's key.
Parameters = Annotated[
    tuple[tuple[str, int | str], ...],
    BeforeValidator(_as_sorted_pairs),
    # Older releases of pydantic ask for a signature, which `dict` itself does not have.
    PlainSerializer(lambda pairs: dict(pairs), dict[str, int | str]),
]


class Case(Frozen):
    """One piece of work, with the means by which every contender is to do it."""

    model: str
    # None for a model that takes no image, or has a size of its own.
    image_size: int | None
    task: str
    scenario: str
    device: str
    precision: str
    # The batch size of each instance.
    batch: int
    # The value of --axes, as NAME=SIZE,...
    axes: str | None = None
    # How instances are pinned to cores, in words. None for one worker that is not pinned.
    layout: str | None = None
    instances: int = 1
    cores_per_instance: int | None = None
    sequence_length: int | None = None
    # Where the input is when a pass begins: `resident` on the device, or with the `host`.
    inputs: str = "resident"
    # The next three belong to single tasks, and stand here because stored results have them here.
    # The side of the matrices for the matmul task, and the bytes for the transfer task.
    size: int | None = None
    # The direction and the kind of memory, in words; set only for the transfer task.
    transfer: str | None = None
    # The number of data-loading processes; set only for the loader task.
    workers: int | None = None
    # Any other values that the case's task sweeps over, by name.
    parameters: Parameters = Field(default_factory=tuple)

    @property
    def device_kind(self) -> str:
        return self.device.partition(":")[0]

    @property
    def axis_sizes(self) -> dict[str, int]:
        pairs = (pair.rpartition("=") for pair in self.axes.split(",")) if self.axes else ()
        return {name: int(size) for name, _, size in pairs}

    @property
    def gpu_index(self) -> int:
        return int(self.device.partition(":")[2] or 0)

    def but(self, **changes: object) -> "Case":
        """A copy with some fields changed."""
        check_field_names(Case, changes)
        return Case(**{name: getattr(self, name) for name in Case.model_fields} | changes)

    def value_of(self, name: str) -> Any:
        """The value of a field or of one of the task's parameters. None if the case has neither."""
        return getattr(self, name) if name in Case.model_fields else dict(self.parameters).get(name)

    def without(self, name: str) -> "Case":
        """What a sweep along this field or parameter has in common."""
        if name in Case.model_fields:
            return self.but(**{name: 0 if name == "batch" else None})
        return self.but(parameters=tuple(pair for pair in self.parameters if pair[0] != name))

    @property
    def plain(self) -> "Case":
        """With cuda:0 as cuda, so that two results' cases can be matched."""
        return self.but(device=self.device.removesuffix(":0"))

    @property
    def work(self) -> str:
        """The label of what is computed, whatever the batch, precision and device."""
        return ", ".join(task_named(self.task).work_label(self))

    def __str__(self) -> str:
        parts = [self.work, *task_named(self.task).means_label(self), self.device]
        if self.layout:
            parts.append(f"{self.layout} ({self.instances} x {self.cores_per_instance})")
        return ", ".join(parts)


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
    """One contender on one case."""

    id: str
    contender: Contender
    case: Case


def rotated(order: list[str], by: int) -> list[str]:
    first = by % len(order)
    return order[first:] + order[:first]


class CasePlan(Frozen):
    """One case, its cells, and for each round their ids in running order.

    Stored results call these `heats`.
    """

    case: Case
    cells: list[Cell]
    rounds: list[list[str]]
    placements: list[Placement] = []
    unit: Unit = Unit()
    epoch: Epoch | None = None

    def order(self, number: int) -> list[str]:
        """The rotation goes on into the rounds that --until adds. The first round is 1."""
        return rotated(self.rounds[0], number - 1)


class Cut(Frozen):
    """A case that --fit has replaced by a smaller one."""

    asked: Case
    # The case of the plan that runs in its place.
    case: Case
    reason: str
    # Whether that case was asked for in its own right too.
    also_asked: bool = False


# The options that one part of a suite sets, by their names in `Options`.
PartValues = dict[str, Any]


class Plan(Frozen):
    seed: int
    threads: int
    heats: list[CasePlan]
    # The parts of the suite that it was made from, as the flags left them.
    suite_parts: list[PartValues] = []
    cuts: list[Cut] = []

    @property
    def cells(self) -> list[Cell]:
        return [cell for case_plan in self.heats for cell in case_plan.cells]


# Earlier names, which released programs may still import.
Heat = CasePlan
