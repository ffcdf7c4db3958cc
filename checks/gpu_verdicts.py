"""What the result of one part of `make gpu-check` shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from checks.readings_check import readings_report
from orchestrator.analysis.passes import device_pass_time, pass_time
from orchestrator.domain.records import Manifest
from orchestrator.domain.registry import task_named
from orchestrator.domain.run import Run
from orchestrator.domain.summary import CellSummary, Summary
from orchestrator.domain.work import BEST, Status

Outcome = Literal[
    "passed", "failed", "nothing ran", "out of time", "target missed", "target undecided"
]

# Such a cell says why it was not run, and shows neither that a path works nor that it is broken.
_NOT_RUN = (Status.UNSUPPORTED, Status.UNAVAILABLE)
# In GB/s. No bus is this fast, so a higher figure means that nothing was copied.
_FASTEST_TRANSFER = 1000
# The plausible range of a pass's time on the GPU's clock divided by its time on the host's. It is
# wide, and only catches a wrong unit.
_DEVICE_TIME_SHARE = (0.01, 1.5)


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    # Whole sentences: the reasons for the outcome, and the cells that were not run.
    findings: list[str] = field(default_factory=list)


def _label(cell: CellSummary) -> str:
    return f"{cell.contender} ({cell.case})"


def _is_never_captured(cell: CellSummary) -> bool:
    """OpenNN's training steps, and its text models, cannot be captured as a CUDA graph."""
    waits_for_the_host = task_named(cell.task).updates_weights or cell.sequence_length is not None
    is_uncaptured = cell.path_used == f"{cell.path}-uncaptured"
    return cell.framework == "opennn" and waits_for_the_host and is_uncaptured


def _cell_faults(cell: CellSummary, manifest: Manifest) -> Iterator[str]:
    """Yields a cell's faults, including a path that fell back or that failed during tuning."""
    race = manifest.setups[cell.id].race
    for entrant in race.entrants if race else ():
        if entrant.status not in (None, Status.OK, *_NOT_RUN):
            yield f"lost its candidate {entrant.path}: {entrant.reason}"
    if cell.status != Status.OK:
        yield f"is {cell.status}: {cell.reason}"
        return
    if cell.path not in (BEST, cell.path_used) and not _is_never_captured(cell):
        yield f"ran as {cell.path_used}"
    if cell.transfer and cell.device != "cpu" and (cell.units_per_s or 0) > _FASTEST_TRANSFER:
        yield "is faster than any bus, so it copied nothing"
    if cell.profile and cell.profile.profiler and not cell.profile.operators:
        yield "has a profile without operators"
    if manifest.options.ceiling != "off" and cell.flop_per_s and not cell.ceiling:
        yield "has no ceiling"


def _run_faults(run: Run, cell: CellSummary) -> Iterator[str]:
    if run.status != Status.OK:
        yield f"had a run that is {run.status}: {run.reason}"
        return
    # OpenNN's worker asks CUDA's runtime, which cannot name a MIG slice.
    names_its_gpu = cell.device != "cpu" and not (cell.gpu_uuid or "").startswith("MIG-")
    if names_its_gpu and run.read_back and not run.read_back.gpu_uuid:
        yield "did not say which GPU it used"
    if (device_s := device_pass_time(run)) is not None:
        least, most = _DEVICE_TIME_SHARE
        if not least <= device_s / pass_time(run) <= most:
            yield "has a GPU event time that is far from the host's time"


def _faults(summary: Summary, manifest: Manifest, runs: Sequence[Run]) -> Iterator[str]:
    for cell in summary.cells:
        if cell.status in _NOT_RUN:
            continue
        faults = list(_cell_faults(cell, manifest))
        if cell.status == Status.OK:
            cell_runs = (run for run in runs if run.cell == cell.id)
            faults += [fault for run in cell_runs for fault in _run_faults(run, cell)]
        yield from (f"{_label(cell)} {fault}." for fault in dict.fromkeys(faults))
    # NVML's utilisation counts kernels, and a transfer may have none.
    computing = [cell for cell in summary.cells if not cell.transfer]
    if not readings_report(summary.model_copy(update={"cells": computing}))[1]:
        yield "One of NVML's readings is implausible or missing; the list below marks it."


def gain(summary: Summary, target: float) -> Verdict:
    """Judges the ratio of pytorch:best to pytorch:stock against the target, by its interval."""
    best = next(cell for cell in summary.cells if cell.path == BEST)
    ratio = next(iter(summary.ratios), None)
    if ratio is None or ratio.ci95 is None:
        return Verdict("target undecided", ["Too few rounds ran to give the gain an interval."])
    value, (low, high) = ratio.ratio, ratio.ci95
    if ratio.a != best.id:
        value, low, high = 1 / value, 1 / high, 1 / low
    finding = (
        f"pytorch:best ({best.path_used}) is {value:.2f}x pytorch:stock in {best.precision}, with "
        f"a 95% interval of {low:.2f} to {high:.2f}. The target is at least {target:.2f}x."
    )
    if low >= target:
        return Verdict("passed", [finding])
    return Verdict("target missed" if high < target else "target undecided", [finding])


def judge(
    summary: Summary, manifest: Manifest, runs: Sequence[Run], gain_target: float | None = None
) -> Verdict:
    """Judges the result of a part that was not stopped by its time limit."""
    skipped = [cell for cell in summary.cells if cell.status in _NOT_RUN]
    notes = [f"{_label(cell)} was not run: {cell.reason}." for cell in skipped]
    if len(skipped) == len(summary.cells):
        return Verdict("nothing ran", notes)
    if faults := list(_faults(summary, manifest, runs)):
        return Verdict("failed", faults + notes)
    return gain(summary, gain_target) if gain_target else Verdict("passed", notes)


def succeeded(verdicts: Sequence[Verdict]) -> bool:
    """Whether some part passed, and every other one had nothing to run."""
    return {verdict.outcome for verdict in verdicts} - {"nothing ran"} == {"passed"}
