"""A successfully measured cell, with everything needed to compare it with another."""

from dataclasses import dataclass, field, replace

from orchestrator.analysis import statistics
from orchestrator.analysis.case_runs import CaseRuns, Speeds, pairs
from orchestrator.analysis.readings import spent
from orchestrator.analysis.statistics import Estimate
from orchestrator.domain.fixture import CALIBRATION, WEIGHTS
from orchestrator.domain.quality import QUALITY_INPUTS, QUALITY_INSTRUCTIONS
from orchestrator.domain.records import Manifest
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import Case

# The files of a fixture that no timed pass reads.
_UNTIMED = (CALIBRATION, QUALITY_INPUTS, QUALITY_INSTRUCTIONS)


@dataclass(frozen=True)
class Measured:
    cell: CellSummary
    case: Case
    # The contender's name, and its index among the case's contenders of that name, since one may be
    # named twice.
    who: tuple[str, int]
    speeds: Speeds
    # Each run's joules per sample, by energy source: `gpu` or `cpu`.
    joules: dict[str, list[float]]
    # Equal for two cells with the same weights and inputs.
    fixture: frozenset[tuple[str, str]]
    # Equal for two cells with the same weights and source of inputs, whatever their batch.
    material: tuple[object, ...]
    # Whether it is from a quick run or imported, and so no basis for a verdict.
    quick: bool
    node: str | None
    # With --settle, the first round after which the case was allowed to stop.
    first_look: int | None = None
    # As `speeds`, by the name of each metric that was measured.
    scores: dict[str, Speeds] = field(default_factory=dict)

    @classmethod
    def of(cls, cell: CellSummary, manifest: Manifest, tally: CaseRuns) -> "Measured":
        names = [c.id for c in tally.heat.cells if c.contender.name == cell.contender]
        fixture = manifest.fixtures.get(manifest.setups[cell.id].fixture or "")
        files, case = fixture.sha256 if fixture else {}, tally.heat.case
        runs = tally.counted(cell.id)
        imported = {cell.metric: {1: cell.throughput.median or 0}}
        scores = tally.scores(cell.id) if cell.checked else imported
        return cls(
            cell=cell,
            case=case.plain,
            who=(cell.contender, names.index(cell.id)),
            speeds=scores.get(cell.metric, {}),
            scores=scores,
            joules={source: spent(runs, source, case)[0] for source in ("gpu", "cpu")},
            fixture=frozenset(file for file in files.items() if file[0] not in _UNTIMED),
            material=(
                files.get(WEIGHTS),
                files.get("model.onnx"),
                fixture and fixture.dataset.rpartition("/")[2],
            ),
            quick=manifest.options.quick or not cell.checked,
            node=manifest.setups[cell.id].node,
            first_look=len(tally.heat.rounds) if manifest.options.settle else None,
        )

    def judged_by(self, metric: str) -> "Measured":
        """The same cell, with `speeds` by another metric. They are empty if it was not measured."""
        return replace(self, speeds=self.scores.get(metric, {}))

    def ran_beside(self, other: "Measured") -> bool:
        return self.cell.checked and (self.cell.part, self.case) == (other.cell.part, other.case)

    def unpaired(self, other: "Measured", own: list[float], theirs: list[float]) -> Estimate:
        """Estimates the ratio of `own` to `theirs`, whose runs are not paired.

        If the two cells come from different results or nodes, the interval also allows for drift,
        which is taken to be as large as the variation between each cell's runs.
        """
        drift = 0 if (self.cell.part, self.node) == (other.cell.part, other.node) else None
        return statistics.unpaired_ratio(own, theirs, drift)

    def over(self, other: "Measured") -> Estimate | None:
        """The ratio of their scores. None if one has none, or if they share no round of a case."""
        if not self.speeds or not other.speeds:
            return None
        if not self.ran_beside(other):
            return self.unpaired(other, list(self.speeds.values()), list(other.speeds.values()))
        ours, theirs = pairs(self.speeds, other.speeds)
        if not ours:
            return None
        ratio = statistics.paired_ratio(ours, theirs)
        return statistics.after_settling(ratio, self.first_look) if self.first_look else ratio
