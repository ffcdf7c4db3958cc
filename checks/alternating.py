"""Runs arbitrary workers in alternation, for benchmarks that an ordinary plan cannot express."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from orchestrator.analysis.passes import pass_time
from orchestrator.app.benchmark import planning, run
from orchestrator.app.configure import request
from orchestrator.app.context.run_context import RunContext, open_run_context
from orchestrator.domain.options import flag
from orchestrator.domain.run import Run
from orchestrator.domain.work import Case
from orchestrator.measure.preparation import Preparation
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.rounds import run_round
from orchestrator.measure.runner import Runner
from orchestrator.plan.cells import rounds
from orchestrator.report.progress import ConsoleProgress
from orchestrator.store.results import ResultFolder

MakeRunner = Callable[[Run, Path], Runner]
Figure = TypeVar("Figure")


@dataclass(frozen=True)
class Prepared:
    bench: RunContext
    # The prepared cells of one case, by contender name.
    entries: dict[str, PreparedCell]
    preparation: Preparation

    def on_path(self, entry: PreparedCell, path: str) -> PreparedCell:
        return self.preparation.races.on_path(entry, path)


@contextmanager
def prepared(**flags: Any) -> Iterator[Prepared]:
    """Prepares the first case that the flags describe. The default device is the CPU."""
    asked = request.read({"device": "cpu", **flags})
    with open_run_context(asked, ConsoleProgress()) as bench:
        planned = planning.plan(bench, bench.host())
        with bench.claiming(planned.plan, planned.host):
            folder = ResultFolder.create(str(bench.workshop.scratch))
            manifest, preparation = run.begin(bench, planned, folder, run.fixtures(bench))
            cells = planned.plan.heats[0].cells
            ready = preparation.entries(cells, preparation.build(planned.orders))
            print(f"{planned.host.cpu}, {planned.plan.threads} threads, {manifest.runtime} runtime")
            print(cells[0].case)
            for cell in (cell for cell in cells if cell.id not in ready):
                print(f"{cell.contender.name} is left out: {manifest.setups[cell.id].reason}")
            if not ready:
                sys.exit("Nothing can be measured.")
            yield Prepared(bench, {e.cell.contender.name: e for e in ready.values()}, preparation)


def measured(
    bench: RunContext,
    makers: dict[str, MakeRunner],
    count: int,
    launches: int | None,
    figure: Callable[[Run, Case], Figure],
) -> dict[str, list[Figure]]:
    """Each worker's figure in each of `count` rounds.

    With fewer `launches` than rounds, a worker stays for several rounds. That is quicker, but the
    intervals then leave out the variation between processes.
    """
    found, logs = defaultdict(list), bench.workshop.temporary("logs")
    launches = min(count, launches or count)
    with bench.workshop.progress.step("Benchmark", launches) as step:
        for number, order in enumerate(rounds(list(makers), launches, "benchmark")):
            stay = len(range(number, count, launches))
            runners = [makers[n](Run(cell=n, round=number), logs / f"{n}.log") for n in order]
            for runner in runners:
                pace = replace(runner.entry.pace, turns=runner.entry.pace.turns * stay)
                runner.entry = replace(runner.entry, pace=pace)
            for done in run_round(runners, True, lambda _: None):
                if done.reason:
                    sys.exit(f"{done.cell} is {done.status}: {done.reason}")
                if not (turns := len(done.turns) // stay):
                    sys.exit("A pass is longer than a round. Raise --run-seconds.")
                for at in range(0, turns * stay, turns):
                    part = done.model_copy(update={"turns": done.turns[at : at + turns]})
                    found[done.cell].append(figure(part, runners[0].entry.cell.case))
            step.advance()
    return found


def speeds(
    bench: RunContext, makers: dict[str, MakeRunner], count: int, launches: int | None = None
) -> dict[str, list[float]]:
    """Each worker's throughput in each of those rounds."""
    return measured(bench, makers, count, launches, lambda run, case: case.batch / pass_time(run))


def arguments(about: str | None, **defaults: str) -> tuple[int, int | None, dict[str, str]]:
    """Rounds, launches, and the flags of `orchestrate run` that choose the case."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("rounds", type=int, nargs="?", default=defaults.get("rounds", 20))
    parser.add_argument("--launches", type=int, help="fresh workers in all; default: every round")
    names = "frameworks model batch image_size precision device runtime local run_seconds"
    for name in (*names.split(), "tune_budget", "prompt_tokens", "new_tokens"):
        parser.add_argument(flag(name), default=defaults.get(name))
    given = {name: value for name, value in vars(parser.parse_args()).items() if value}
    return given.pop("rounds"), given.pop("launches", None), given
