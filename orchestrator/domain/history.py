"""The JSON of `report --history`. Its fields are a public contract: add, never change."""

from orchestrator.domain.records import SCHEMA_VERSION
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import Case, Frozen


class HistoryPoint(Frozen):
    result: str
    created: str
    quick: bool
    cell: CellSummary
    # Where the version has changed since the sighting before.
    version_before: str | None


class HistorySeries(Frozen):
    """One framework and path, on one case and one model of processor or GPU, oldest first."""

    case: Case
    machine: str
    threads: int
    contender: str
    sightings: list[HistoryPoint]


class History(Frozen):
    schema_version: int = SCHEMA_VERSION
    tracks: list[HistorySeries]
    notes: list[str]


# Earlier names, which released programs may still import.
Sighting = HistoryPoint
Track = HistorySeries
