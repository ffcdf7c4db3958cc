"""`orchestrate check-adapter`: holds each path of a contender against the worker protocol."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

from orchestrator.app.benchmark import planning, run
from orchestrator.app.configure import request
from orchestrator.app.context.run_context import open_run_context
from orchestrator.app.upkeep.doctor import Finding
from orchestrator.domain.errors import FairlapError
from orchestrator.domain.progress import Progress
from orchestrator.domain.run import Run
from orchestrator.domain.work import CellError, Status
from orchestrator.inputs.contender_folders import MANIFEST
from orchestrator.measure import answers
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.rounds import take_turns
from orchestrator.measure.runner import Runner
from orchestrator.measure.worker_group import WorkerGroup
from orchestrator.store import hostpaths
from orchestrator.store.results import ResultFolder

# One thread shows most plainly whether the count is obeyed.
_DEFAULTS = {"threads": "1", "quick": True, "precision": "fp32"}
_TRIES = 7
_WARM_PASSES = 3
_MOST_BUSY = 1.5
_GOODBYE_S = 20


def _whole_run(name: str, entry: PreparedCell, log: Path) -> Finding:
    with closing(Runner(entry, Run(cell=entry.cell.id, round=1), log, shares=True)) as runner:
        runner.start()
        list(take_turns([runner]))
    if runner.run.status == Status.UNSUPPORTED:
        return Finding(name, "note", f"unsupported: {runner.run.reason}")
    if runner.run.status != Status.OK:
        return Finding(name, "problem", f"{runner.run.status}: {runner.run.reason}")
    detail = "obeys each command, survives freezing, reads back what was asked, and errs by"
    return Finding(name, "ok", f"{detail} {runner.run.output_error:.1e} on two inputs")


def _conduct(name: str, entry: PreparedCell, workers: WorkerGroup) -> Iterator[Finding]:
    """What a run would not notice, and would report a wrong speed for."""
    workers.start(entry.timeout)
    workers.ask("warm", passes=_WARM_PASSES)
    replies = (workers.ask("outputs", label="check")[0] for _ in range(_TRIES))
    waits = [answers.reply(answers.Outputs, reply) for reply in replies]
    # Medians, so that one try which another program held up neither hides the fault nor feigns it.
    pass_s = median(wait.pass_s for wait in waits)
    fetch_s = median(wait.fetch_s for wait in waits)
    if fetch_s > max(0.002, 2 * pass_s):
        fix = "make `synchronize` wait until every pass that `forward` started has ended"
        yield Finding(name, "problem", "the work is done in `outputs`, outside the timing", fix)
    elif pass_s:
        yield Finding(name, "ok", "a pass has ended when `synchronize` returns")
    busy = answers.reply(answers.Turned, workers.ask("turn", lead_in=1, timings=5, depth=1)[0])
    if entry.cell.case.device_kind == "cpu" and busy.seconds:
        if busy.cpu_s > _MOST_BUSY * entry.threads * busy.seconds:
            detail = f"it kept {busy.cpu_s / busy.seconds:.1f} cores busy, for {entry.threads}"
            yield Finding(name, "problem", detail, "give the framework `job.threads`")
        else:
            yield Finding(name, "ok", "it keeps to its threads")
    if workers.processes[0].hang_up(_GOODBYE_S):
        yield Finding(name, "ok", "it ends when its stdin closes")
    else:
        fix = "make its threads daemons, so that it cannot outlive the orchestrator"
        yield Finding(name, "problem", "it goes on after its stdin closes", fix)


def _findings(entry: PreparedCell, logs: Path) -> Iterator[Finding]:
    name, log = entry.cell.contender.name, logs / f"{entry.cell.id}.log"
    yield (first := _whole_run(name, entry, log))
    if first.state == "ok":
        try:
            with closing(WorkerGroup(entry, log)) as workers:
                yield from _conduct(name, entry, workers)
        except CellError as error:
            yield Finding(name, "problem", f"{error.status}: {error.reason}")


def _request(contender: str, flags: dict[str, Any]) -> request.Request:
    """A request for every path of a framework or of a folder's, or for the one that is named."""
    # The user's model may have a fixed batch.
    flags = _DEFAULTS | ({} if "model" in flags else {"batch": "8"}) | flags
    path = hostpaths.reach(contender)
    if "/" in contender or (path / MANIFEST).exists():
        flags["contender_dir"] = [contender.removesuffix(MANIFEST) or "."]
        contender = list(request.read(flags).catalog.frameworks)[-1]
    asked = request.read(flags | {"frameworks": contender})
    if ":" in contender:
        return asked
    paths = (
        f"{entered.name}:{path}"
        for entered in asked.contenders
        for path in asked.catalog.frameworks[entered.framework].paths
    )
    return request.read(flags | {"frameworks": list(paths)})


def check(contender: str, flags: dict[str, Any], progress: Progress) -> Iterator[Finding]:
    asked = _request(contender, flags)
    with open_run_context(asked, progress) as bench:
        planned = planning.plan(bench, bench.host())
        with bench.claiming(planned.plan, planned.host):
            folder = ResultFolder.create(str(bench.workshop.cache.folder("logs", "adapters")))
            manifest, preparation = run.begin(bench, planned, folder, run.fixtures(bench))
            sites, checked = preparation.build(planned.orders), 0
            for case_plan in planned.plan.heats:
                entries = preparation.entries(case_plan.cells, sites)
                for cell in case_plan.cells:
                    setup = manifest.setups[cell.id]
                    checked += setup.status != Status.UNSUPPORTED
                    if cell.id in entries:
                        yield from _findings(entries[cell.id], folder.logs)
                    elif setup.status == Status.UNSUPPORTED:
                        yield Finding(cell.contender.name, "note", f"not checked: {setup.reason}")
                    else:
                        yield Finding(cell.contender.name, "problem", str(setup.reason))
        progress.say(f"The logs are in {folder}.")
    if not checked:
        raise FairlapError("no path runs this case. Give another --device, --precision or --model.")
