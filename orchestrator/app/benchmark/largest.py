"""`--batch max`: finds each contender's largest batch by starting workers at trial sizes."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from orchestrator.app.benchmark import planning
from orchestrator.app.benchmark.planning import Planned
from orchestrator.app.context.run_context import RunContext
from orchestrator.domain.options import MAX, QUICK
from orchestrator.domain.records import Manifest, Setup
from orchestrator.domain.registry import task_named
from orchestrator.domain.run import Run
from orchestrator.domain.work import CasePlan, Cell, Status
from orchestrator.measure.preparation import Preparation
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.runner import Runner
from orchestrator.plan import cells, search
from orchestrator.store.results import ResultFolder

Begin = Callable[[Planned, ResultFolder], tuple[Manifest, Preparation]]


class _CannotRunError(Exception):
    """The contender failed for a reason other than memory, so no smaller batch would help."""


def _key(cell: Cell) -> str:
    return f"{cell.contender.name} on {cell.case.but(batch=0)}"


class _Search:
    def __init__(
        self, bench: RunContext, planned: Planned, begin: Begin, order_of: dict[str, str]
    ) -> None:
        """`order_of` gives, for each contender and device, the id of a cell that can run."""
        self._bench, self._planned, self._begin, self._order_of = bench, planned, begin, order_of
        self._logs = ResultFolder.create(str(bench.workshop.cache.folder("logs", "largest")))
        # The status and reason of each batch size that failed.
        self.faults: dict[int, tuple[Status, str]] = {}

    def _fault(self, cell: Cell) -> tuple[Status, str] | None:
        planned = self._planned
        if refusal := planning.too_large(self._bench, cell.case, planned.host):
            return Status.OUT_OF_MEMORY, refusal
        alone = replace(
            planned,
            options=planned.options.model_copy(update=QUICK | {"quick": True}),
            plan=planned.plan.model_copy(
                update={"heats": [CasePlan(case=cell.case, cells=[cell], rounds=[[cell.id]])]}
            ),
            setups={cell.id: (setup := Setup())},
        )
        _, preparation = self._begin(alone, self._logs)
        sites = preparation.build({cell.id: planned.orders[self._order_of[_key(cell)]]})
        made: list[Path | None] = [fixture := preparation.fixture_folder(cell.case)]
        is_new = not fixture.exists()
        try:
            if not (entry := preparation.entries([cell], sites).get(cell.id)):
                return setup.status or Status.FAILED, str(setup.reason)
            made += [entry.onnx, entry.converted]
            return None if setup.race and not setup.race.cached else self._started(entry)
        finally:
            # Remove what this trial made, or a search would leave a dozen copies of the model in
            # the cache.
            for folder in filter(None, made if is_new else ()):
                shutil.rmtree(folder, ignore_errors=True)

    def _started(self, entry: PreparedCell) -> tuple[Status, str] | None:
        cell = entry.cell
        run, log = Run(cell=cell.id, round=0), self._logs.logs / f"{cell.id}-{cell.case.batch}.log"
        with closing(Runner(entry, run, log, shares=False)) as runner:
            runner.start()
        return None if run.status == Status.OK else (run.status, str(run.reason))

    def fits(self, cell: Cell, batch: int) -> bool:
        self._bench.workshop.progress.say(f"Trying {cell.contender.name} at batch {batch}.")
        if fault := self._fault(cell.model_copy(update={"case": cell.case.but(batch=batch)})):
            self.faults[batch] = fault
            if fault[0] != Status.OUT_OF_MEMORY and batch == cell.case.batch:
                raise _CannotRunError
        return not fault


def replanned(bench: RunContext, planned: Planned, begin: Begin) -> Planned:
    """Runs the search, and returns a new plan with a case for each contender's largest batch.

    Every contender runs each of those cases that does not exceed its own largest batch.
    """
    order_of = {_key(cell): cell.id for cell in planned.plan.cells if cell.id in planned.orders}
    seeking = planned.options.model_copy(update={"batch": [MAX]})
    request, reached, largest, notes = bench.request, {}, defaultdict(list), []
    starts = cells.plan(seeking, request.contenders, planned.plan.threads, request.catalog).cells
    able = {
        _key(cell): cell
        for cell in starts
        if task_named(cell.case.task).runs_model and _key(cell) in order_of
    }
    for key, cell in able.items():
        seeker = _Search(bench, planned, begin, order_of)
        try:
            reached[key] = batch = search.largest(partial(seeker.fits, cell), cell.case.batch)
        except _CannotRunError:
            # The cell will fail again when it is measured, and report the reason then.
            continue
        largest[cell.case.but(batch=0)].append(batch or 1)
        if beyond := min((tried for tried in seeker.faults if tried > batch), default=None):
            status, reason = seeker.faults[beyond]
            why = "" if status == Status.OUT_OF_MEMORY else f": {reason}"
            notes.append(f"The largest batch of {key} is {batch}; {beyond} was {status}{why}.")
    again = planning.plan(bench, planned.host, largest)
    for cell in again.plan.cells:
        if cell.id in again.orders and cell.case.batch > reached.get(_key(cell), cell.case.batch):
            del again.orders[cell.id]
            setup = again.setups[cell.id]
            setup.status = Status.OUT_OF_MEMORY
            setup.reason = f"not tried, since its largest batch is {reached[_key(cell)]}"
    return replace(again, notes=again.notes + notes)
