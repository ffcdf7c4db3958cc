"""A result's runs and passes as rows, for tidy tables. csv_file.py has those of its cells."""

from collections.abc import Iterator
from typing import Any

from orchestrator.analysis import passes
from orchestrator.analysis.evidence import Detail
from orchestrator.domain.run import Run
from orchestrator.domain.work import Status

_OF_RUN = ("status", "reason", "started", "ended", "setup_s", "compile_s", "first_pass_s")
_KEYS = ("cell", "contender", "round", "attempt", "counted")
RUN_COLUMNS = (*_KEYS, *_OF_RUN, "output_error", "throughput", "throttled")
PASS_COLUMNS = (*_KEYS, "instance", "phase", "turn", "timing", "depth", "seconds", "throttled")


def _keyed(detail: Detail) -> Iterator[tuple[tuple[Any, ...], Run]]:
    for counted, runs in ((True, detail.counted), (False, detail.set_aside)):
        for run in runs:
            yield (detail.cell.id, detail.cell.contender, run.round, run.attempt, counted), run


def run_rows(detail: Detail) -> Iterator[tuple[Any, ...]]:
    for keys, run in _keyed(detail):
        is_ok = run.status == detail.cell.status == Status.OK
        speed = detail.cell.batch / passes.pass_time(run) if is_ok else None
        facts = run.model_dump(mode="json", include=set(_OF_RUN))
        throttled = any(passes.throttled(run))
        yield *keys, *(facts[name] for name in _OF_RUN), run.output_error, speed, throttled


def pass_rows(detail: Detail) -> Iterator[tuple[Any, ...]]:
    """`seconds` is of one pass: a timing's, over its depth."""
    for keys, run in _keyed(detail):
        for number, seconds in enumerate(run.warmup_s, 1):
            yield *keys, 1, "warmup", None, number, 1, seconds, False
        for instance, turns in enumerate([run.turns, *run.other_instances], 1):
            for at, (turn, throttled) in enumerate(
                zip(turns, passes.throttled(run), strict=False), 1
            ):
                for number, seconds in enumerate(turn.seconds, 1):
                    yield (
                        *keys,
                        instance,
                        "timed",
                        at,
                        number,
                        turn.depth,
                        seconds / turn.depth,
                        throttled,
                    )
