"""Says so when engines agree with each other but not with the reference."""

import itertools

import numpy as np

from orchestrator.analysis.mismatches import mismatch_of
from orchestrator.domain.fixture import Mismatch
from orchestrator.domain.records import Manifest
from orchestrator.domain.run import Run
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.work import Case, Status


def _agree(first: Mismatch, second: Mismatch, tolerance: float) -> bool:
    """Whether two wrong outputs are alike, at evenly spaced places and at their worst one."""
    if (first.output, first.input) != (second.output, second.input):
        return False
    theirs = {tuple(element.index): element.value for element in second.worst}
    shared = [(e.value, theirs[tuple(e.index)]) for e in first.worst if tuple(e.index) in theirs]
    if not shared:
        return False
    values = np.array(
        [*zip(first.spaced_values, second.spaced_values, strict=True), *shared], float
    )
    typical = np.median(np.abs(np.nan_to_num(values)))
    share = 10 * tolerance
    return bool(np.allclose(values[:, 0], values[:, 1], share, share * typical, equal_nan=True))


def _reworded(cell: CellSummary, others: list[str], is_export: bool) -> CellSummary:
    names = " and ".join(others)
    if is_export:
        reason = (
            f"{cell.reason}. {names} gives the same wrong values, so the fault is probably in the "
            "model's conversion, and not in the engine"
        )
        return cell.model_copy(update={"reason": reason})
    reason = (
        f"it agrees with {names}, and no engine agrees with the reference, which is therefore "
        "probably wrong for one of this model's operators; `orchestrate explain` names that "
        f"operator. Without a reference there is no speed. The check found that {cell.reason}"
    )
    return cell.model_copy(update={"status": Status.UNSUPPORTED, "reason": reason})


def with_consensus(
    cells: list[CellSummary], manifest: Manifest, runs: list[Run]
) -> list[CellSummary]:
    """The cells, with another reason where two frameworks give the same wrong output.

    For an ONNX file the reference is then in doubt, unless a third engine agrees with it.
    """
    wrong: dict[Case, list[tuple[CellSummary, Mismatch]]] = {}
    for cell in cells:
        if cell.status == Status.WRONG_OUTPUT and (found := mismatch_of(manifest, runs, cell.id)):
            wrong.setdefault(cell.case, []).append((cell, found))
    agreeing: dict[str, list[str]] = {}
    for group in wrong.values():
        for (cell, ours), (other, theirs) in itertools.permutations(group, 2):
            if cell.framework != other.framework and _agree(ours, theirs, cell.tolerance or 0):
                agreeing.setdefault(cell.id, []).append(other.contender)

    def judged(cell: CellSummary) -> CellSummary:
        fixture = manifest.fixtures[manifest.setups[cell.id].fixture or ""]
        is_confirmed = any(c.case == cell.case and c.status == Status.OK for c in cells)
        if fixture.format == "onnx" and is_confirmed:
            return cell
        return _reworded(cell, agreeing[cell.id], is_export=fixture.format != "onnx")

    return [judged(cell) if cell.id in agreeing else cell for cell in cells]
