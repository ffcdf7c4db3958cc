"""Finds the record of a cell's wrong output."""

from collections.abc import Iterable

from orchestrator.domain.fixture import Mismatch
from orchestrator.domain.records import Manifest
from orchestrator.domain.run import Run


def mismatch_of(manifest: Manifest, runs: Iterable[Run], cell_id: str) -> Mismatch | None:
    """That of one of its runs or, if no path passed during tuning, that of the first candidate."""
    mismatches = [run.mismatch for run in runs if run.cell == cell_id]
    tuning = manifest.setups[cell_id].race
    if tuning and tuning.winner is None:
        mismatches += [candidate.mismatch for candidate in tuning.entrants]
    return next(filter(None, mismatches), None)
