"""What a worker hands back, taken on no trust: its replies, its outputs and its record."""

import os
import stat
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field
from pydantic_core import PydanticSerializationError
from safetensors import SafetensorError
from safetensors.numpy import load

from orchestrator.analysis.check import Tensors
from orchestrator.domain import limits
from orchestrator.domain.records import Operator
from orchestrator.domain.run import ReadBack, Seconds, Turn
from orchestrator.domain.work import CellError, Status

Answer = TypeVar("Answer", bound=BaseModel)
Duration = Annotated[float, Field(ge=0, le=1e7)]


class Warm(BaseModel):
    seconds: list[Seconds] = Field(min_length=1)
    sync_s: Duration = 0
    in_flight: int = Field(1, ge=1, le=4096)


class Outputs(BaseModel):
    read_back: ReadBack
    # The processors that it may run on.
    cpus: list[int] | None = None
    # Of input b's pass, and of taking its outputs.
    pass_s: Duration = 0
    fetch_s: Duration = 0


class Turned(BaseModel):
    seconds: Duration = 0
    cpu_s: Duration = 0


class Kernel(BaseModel):
    kernel: str
    flop: int = Field(gt=0)
    pass_s: Seconds


class Profiled(BaseModel):
    trace: str = Field(pattern=r"^\w[\w.-]{0,99}$")
    operators: list[Operator]


class Record(BaseModel):
    first_pass_s: Duration
    compile_s: Duration | None = None
    warmup_s: list[Seconds]
    turns: list[Turn]
    peak_memory_bytes: int = Field(0, ge=0, lt=2**63)


def malformed(what: str) -> CellError:
    return CellError(Status.FAILED, f"the worker's {what} is missing, cut short or malformed")


def reply(kind: type[Answer], fields: dict[str, Any]) -> Answer:
    try:
        # Through JSON again, which shows that a result can store it.
        return kind.model_validate_json(kind.model_validate(fields).model_dump_json())
    except (ValueError, PydanticSerializationError):
        raise malformed(f"'{kind.__name__.lower()}' reply") from None


def content(path: Path, most: int) -> bytes:
    try:
        # A link could lead to the host's own files, and a pipe would never end.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            found = os.fstat(file.fileno())
            if not stat.S_ISREG(found.st_mode):
                raise malformed(path.name)
            if found.st_size > most:
                reason = f"the worker's {path.name} is over {most / 1e6:.0f} MB"
                raise CellError(Status.FAILED, reason)
            return file.read(found.st_size)
    except OSError:
        raise malformed(path.name) from None


def record(path: Path) -> Record:
    try:
        return Record.model_validate_json(content(path, limits.RECORD_BYTES))
    except ValueError:
        raise malformed(path.name) from None


def tensors(path: Path, reference: Tensors, rows: list[int], batch: int) -> Tensors:
    """The file may be as large as the right outputs would be in float64, and a megabyte more."""
    size = sum(exact.size for exact in reference.values())
    most = 8 * (size * batch // len(rows) if rows else size) + 1_000_000
    try:
        return load(content(path, most))
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise malformed(path.name) from None
