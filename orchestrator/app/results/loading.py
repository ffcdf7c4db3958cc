"""`orchestrator.load`: a result for programs and notebooks."""

import warnings
from functools import cached_property

import pandas as pd

from orchestrator.analysis.evidence import Evidence
from orchestrator.analysis.skipped_files import skipped_file_notes
from orchestrator.app.results import reports
from orchestrator.domain.records import Manifest
from orchestrator.domain.run import Run
from orchestrator.domain.summary import Summary
from orchestrator.report import csv_file, frames
from orchestrator.store.results import ResultFolder

_WORDS = ("cell", "contender", "status", "reason", "phase")
_TYPES = {
    **dict.fromkeys(("round", "attempt", "instance", "timing", "depth"), "int64"),
    **dict.fromkeys(("counted", "throttled"), "bool"),
    **dict.fromkeys(_WORDS, "string"),
    "turn": "Int64",
}


def _frame(rows: list[tuple[object, ...]], columns: tuple[str, ...]) -> pd.DataFrame:
    """A column has its type even where it has no value."""
    frame = pd.DataFrame(rows, columns=list(columns))
    return frame.astype({name: _TYPES.get(name, "float64") for name in columns})


class Result:
    """docs/results.md describes the frames. `runs.cell` and `passes.cell` are among `cells.id`."""

    def __init__(self, folder: ResultFolder) -> None:
        self._evidence: Evidence = reports.evidence(folder)
        self.path = folder.path
        self.summary: Summary = self._evidence.summary
        # One for each part of a merged result.
        self.manifests: list[Manifest] = [manifest for manifest, _ in self._evidence.stored]
        # A notebook shows frames and not the summary's notes, so a missing run would go unseen.
        for manifest in self.manifests:
            lost = [file for file in manifest.skipped_files if file.lacking_cell]
            for note in skipped_file_notes(lost):
                warnings.warn(f"Result {manifest.id}: {note}", stacklevel=3)

    def __repr__(self) -> str:
        return f"<Result {self.summary.id}: {len(self.summary.cells)} cells>"

    def runs_of(self, cell: str) -> list[Run]:
        """Those that count, by round. `cell` is an id in the summary."""
        return self._evidence.details[cell].counted

    @cached_property
    def cells(self) -> pd.DataFrame:
        return pd.DataFrame(csv_file.rows(self.summary))

    @cached_property
    def runs(self) -> pd.DataFrame:
        details = self._evidence.details.values()
        return _frame(
            [row for each in details for row in frames.run_rows(each)], frames.RUN_COLUMNS
        )

    @cached_property
    def passes(self) -> pd.DataFrame:
        details = self._evidence.details.values()
        return _frame(
            [row for each in details for row in frames.pass_rows(each)], frames.PASS_COLUMNS
        )
