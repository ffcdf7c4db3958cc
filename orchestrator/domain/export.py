"""What `orchestrate export` says of a folder that it wrote, and stores there as manifest.json."""

from orchestrator.domain.records import SCHEMA_VERSION
from orchestrator.domain.work import Case, Frozen


class Export(Frozen):
    schema_version: int = SCHEMA_VERSION
    fairlap_version: str
    # The ids of the result and of its cell.
    result: str
    cell: str
    case: Case
    framework: str
    version: str | None
    # The framework's configuration, which for `best` is the one that tuning chose.
    path_used: str
    # The measured throughput, of all instances together.
    samples_per_s: float
    # Why the script's speed or outputs may differ from those that were measured.
    notes: list[str]
    # The SHA-256 of each file, by its path in the folder.
    files: dict[str, str]
