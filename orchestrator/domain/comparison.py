"""compare's JSON. Its fields are a public contract: add, never change."""

from orchestrator.domain.records import SCHEMA_VERSION
from orchestrator.domain.summary import CellSummary, Gate, Interval, Verdict
from orchestrator.domain.work import Frozen


class Match(Frozen):
    """The same work in two results. The ratio is how many times as good the new is."""

    old: CellSummary
    new: CellSummary
    ratio: float | None = None
    ci95: Interval | None = None
    verdict: Verdict | None = None


class Comparison(Frozen):
    schema_version: int = SCHEMA_VERSION
    old: str
    new: str
    paired: bool = False
    margin: float
    # --drift; None where each result's own deviation between runs stood for it.
    drift: float | None
    cells: list[Match]
    only_old: list[CellSummary]
    only_new: list[CellSummary]
    differences: list[str]
    notes: list[str]
    gate: Gate | None
