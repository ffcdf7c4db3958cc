"""One run, as a result's runs/ stores it."""

from typing import Annotated

from pydantic import BaseModel, Field

from orchestrator.domain.readings import Window
from orchestrator.domain.records import SCHEMA_VERSION
from orchestrator.domain.work import Frozen, Status

Seconds = Annotated[float, Field(ge=1e-9, le=1e7)]


class ReadBack(Frozen):
    version: str
    device: str
    precision: str
    threads: int
    path: str
    tf32: bool = False
    # Of the FLOP in products.
    int8_share: float | None = Field(None, ge=0, le=1)
    dropout: float | None = Field(None, ge=0, le=1)
    warnings: list[str] = []


class Turn(Frozen):
    # Each of `seconds` covers this many passes and one synchronisation.
    depth: int = Field(ge=1, le=1_000_000)
    seconds: list[Seconds] = Field(min_length=1)
    # When the first timing began, on the monotonic clock that a host's workers share.
    began: float | None = Field(None, allow_inf_nan=False)


class Run(BaseModel):
    schema_version: int = SCHEMA_VERSION
    cell: str
    round: int
    # Above 1 where --resume ran the round again.
    attempt: int = 1
    status: Status = Status.OK
    reason: str | None = None
    # Whether what broke it lay outside the contender, so that --resume tries again.
    outside: bool = False
    # Seconds since 1970.
    started: float | None = None
    ended: float | None = None
    warnings: list[str] = []
    read_back: ReadBack | None = None
    # From launch until the first pass has ended.
    setup_s: float | None = None
    compile_s: float | None = None
    first_pass_s: float | None = None
    warmup_s: list[float] = []
    turns: list[Turn] = []
    # The passes that each instance computed side by side.
    in_flight: int = Field(1, ge=1)
    # The turns of each instance after the first.
    other_instances: list[list[Turn]] = []
    peak_host_memory_bytes: int | None = None
    # One for each turn; where there are none, `unmonitored` says why.
    windows: list[Window] = []
    unmonitored: str | None = None
    output_error: float | None = None
    update_error: float | None = None
    # The classes given to the fixture's `samples`.
    top1: list[int] | None = None
    top1_agreement: float | None = None
    accuracy: float | None = None
