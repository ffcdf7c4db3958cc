"""Reads and validates what a worker hands back: its replies, its outputs and its run.json.

None of it is trusted, since a worker may be broken or may be anyone's code.
"""

import os
import stat
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError
from safetensors import SafetensorError
from safetensors.numpy import load

from orchestrator.analysis.check import Tensors
from orchestrator.domain import limits, protocol
from orchestrator.domain.work import CellError, Status

Answer = TypeVar("Answer", bound=BaseModel)


def malformed(what: str) -> CellError:
    return CellError(Status.FAILED, f"the worker's {what} is missing, cut short or malformed")


def reply(kind: type[Answer], fields: dict[str, Any]) -> Answer:
    try:
        # Through JSON again, which shows that a result can store it.
        return kind.model_validate_json(kind.model_validate(fields).model_dump_json())
    except (ValueError, PydanticSerializationError):
        event = kind.event if issubclass(kind, protocol.Reply) else kind.__name__.lower()
        raise malformed(f"'{event}' reply") from None


def content(path: Path, most: int) -> bytes:
    try:
        # Only a regular file is read: a link could lead to the host's files, and a pipe never ends.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise malformed(path.name)
            if status.st_size > most:
                reason = f"the worker's {path.name} is over {most / 1e6:.0f} MB"
                raise CellError(Status.FAILED, reason)
            return file.read(status.st_size)
    except OSError:
        raise malformed(path.name) from None


def record(path: Path) -> protocol.RunFile:
    try:
        return protocol.RunFile.model_validate_json(content(path, limits.RECORD_BYTES))
    except ValueError:
        raise malformed(path.name) from None


def tensors(path: Path, reference: Tensors, rows: list[int], batch: int) -> Tensors:
    """Reads a worker's outputs.

    The file may be as large as the right outputs would be in float64, and a megabyte more.
    """
    size = sum(exact.size for exact in reference.values())
    most = 8 * (size * batch // len(rows) if rows else size) + 1_000_000
    try:
        return load(content(path, most))
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise malformed(path.name) from None


# The protocol's types, under the names that they were released with.
Duration = protocol.Duration
Warm = protocol.WarmReply
Turned = protocol.TurnReply
Outputs = protocol.OutputsReply
Profiled = protocol.ProfileReply
Kernel = protocol.CeilingReadyReply
Record = protocol.RunFile
