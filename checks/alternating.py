"""One alternating run among workers that no plan could name, for the benchmarks."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from orchestrator.analysis.passes import pass_time
from orchestrator.app import request, run
from orchestrator.app.bench import Bench, open_bench
from orchestrator.domain.records import Run
from orchestrator.measure.entry import Entry
from orchestrator.measure.preparation import Preparation
from orchestrator.measure.rounds import run_round
from orchestrator.measure.runner import Runner
from orchestrator.plan.cells import rounds
from orchestrator.report.progress import ConsoleProgress
from orchestrator.store.results import ResultFolder

MakeRunner = Callable[[Run, Path], Runner]


@contextmanager
def prepared(**flags: Any) -> Iterator[tuple[Bench, dict[str, Entry]]]:
    """One case's entries on the CPU, by contender."""
    asked = request.read({"device": "cpu", **flags})
    with open_bench(asked, ConsoleProgress()) as bench:
        planned = bench.plan(bench.host())
        with bench.claiming(planned.plan, planned.host):
            folder = ResultFolder.create(str(bench.workshop.scratch))
            manifest, inputs = run.new_manifest(bench, planned, folder), run.fixtures(bench)
            preparation = Preparation(manifest, folder, asked.catalog, bench.sites, inputs)
            ready = preparation.entries(planned.plan.cells, preparation.build(planned.orders))
            print(f"{planned.host.cpu}, {planned.plan.threads} threads, {manifest.runtime} runtime")
            yield bench, {entry.cell.contender.name: entry for entry in ready.values()}


def speeds(bench: Bench, makers: dict[str, MakeRunner], count: int) -> dict[str, list[float]]:
    found, logs = defaultdict(list), bench.workshop.temporary("logs")
    with bench.workshop.progress.step("Benchmark", count) as step:
        for number, order in enumerate(rounds(list(makers), count, "benchmark"), 1):
            runners = [makers[n](Run(cell=n, round=number), logs / f"{n}.log") for n in order]
            for done in run_round(runners, True, lambda _: None):
                if done.reason:
                    sys.exit(f"{done.cell} is {done.status}: {done.reason}")
                found[done.cell].append(runners[0].entry.cell.case.batch / pass_time(done))
            step.advance()
    return found
