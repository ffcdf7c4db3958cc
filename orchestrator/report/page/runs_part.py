"""A cell's runs, down to each pass."""

import math
from collections.abc import Iterator

from orchestrator.analysis import passes
from orchestrator.analysis.evidence import Detail, Evidence
from orchestrator.domain.run import Run
from orchestrator.domain.work import Status
from orchestrator.report.blocks import Table
from orchestrator.report.figures import NONE, number
from orchestrator.report.labels import scale, speed_header
from orchestrator.report.page.parts import Fold, Part, Series
from orchestrator.report.text import counted

# About 5 MB of a page.
_MOST_TIMINGS = 800_000


def _timings(run: Run) -> int:
    turns = (turn for own in (run.turns, *run.other_instances) for turn in own)
    return len(run.warmup_s) + sum(len(turn.seconds) for turn in turns)


def stride(evidence: Evidence, share: float = 1) -> int:
    """Every so many timings are listed: all of them, unless the page would grow too large."""
    count = sum(_timings(run) for _, runs in evidence.stored for run in runs)
    return max(1, math.ceil(count / share / _MOST_TIMINGS))


def _milliseconds(seconds: list[float], depth: int = 1) -> str:
    times = (1000 * each / depth for each in seconds)
    return " ".join(f"{each:.4g}" if each < 1000 else f"{each:.0f}" for each in times)


def _listed(run: Run, name: str, every: int) -> Iterator[Series]:
    if run.warmup_s:
        yield Series(f"{name}, warm-up", _milliseconds(run.warmup_s[::every]))
    for instance, turns in enumerate([run.turns, *run.other_instances], 1):
        shown = (
            _milliseconds(turn.seconds[::every], turn.depth) + " (throttled)" * throttled
            for turn, throttled in zip(turns, passes.throttled(run), strict=False)
        )
        if turns:
            which = f", instance {instance}" * bool(run.other_instances)
            queued = f", each the mean of {turns[0].depth} queued" * (turns[0].depth > 1)
            yield Series(f"{name}{which}{queued}", " | ".join(shown))


def _row(detail: Detail, run: Run, name: str) -> list[str]:
    cell, is_ok = detail.cell, run.status == Status.OK
    # A cell that has failed gets no speed, not even of its good runs.
    speed = scale(cell) * cell.batch / passes.pass_time(run) if is_ok and detail.timed else None
    error = NONE if run.output_error is None else f"{run.output_error:.1e}"
    said = "; ".join(filter(None, (run.reason, *run.warnings))) or NONE
    return [name, run.status.value, number(speed), number(run.setup_s), error, said]


def runs_part(detail: Detail, label: str, every: int) -> Iterator[Part]:
    named = [(run, f"round {run.round}") for run in detail.counted]
    named += [
        (run, f"round {run.round}, uncounted attempt {run.attempt}") for run in detail.set_aside
    ]
    if named:
        headers = ["run", "status", speed_header(detail.cell), "set-up s", "output error", "notes"]
        table = Table(headers, [_row(detail, *each) for each in named], ("run", "status", "notes"))
        listed = [series for run, name in named for series in _listed(run, name, every)]
        which = "Each pass" if every == 1 else f"One pass in {every} (runs/ has all)"
        key = [f"{which}, in ms. A bar parts two turns."] * bool(listed)
        yield Fold(f"{label}: {counted(len(named), 'run')}, pass by pass", [table, *key, *listed])
