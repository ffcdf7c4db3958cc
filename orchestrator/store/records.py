"""Reading one versioned JSON file of a result."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from orchestrator.domain.errors import UsageError
from orchestrator.domain.records import SCHEMA_VERSION
from orchestrator.store import hostpaths

Record = TypeVar("Record", bound=BaseModel)


class DamagedFileError(UsageError):
    def __init__(self, message: str, problem: str) -> None:
        super().__init__(message)
        # Completes the sentence "The file is ...".
        self.problem = problem


def read_record(path: Path, kind: type[Record], is_sound: Callable[[Record], bool]) -> Record:
    """A file of a newer format is not damaged, and raises a plain UsageError."""
    name = hostpaths.shown(path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DamagedFileError(
            f"cannot read {name}: {error.strerror}.", f"unreadable ({error.strerror})"
        ) from None
    try:
        stored = json.loads(content)
        if stored["schema_version"] > SCHEMA_VERSION:
            raise UsageError(
                f"{name} has format {stored['schema_version']}, and this Fairlap reads up to "
                f"format {SCHEMA_VERSION}. Upgrade Fairlap."
            )
        if is_sound(record := kind.model_validate(stored)):
            return record
        problem = "damaged, or not this result's"
    except (ValueError, KeyError, TypeError, RecursionError):
        problem = "damaged" if content else "empty"
    raise DamagedFileError(
        f"{name} is damaged, or not this result's. Restore it from a copy.", problem
    )
