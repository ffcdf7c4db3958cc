"""Sets a stored result's cell up again, from the cache or anew, as --from would."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from orchestrator.app.benchmark import run
from orchestrator.app.configure.request import Request, read
from orchestrator.app.configure.settings import Values
from orchestrator.app.context.run_context import RunContext, open_run_context
from orchestrator.app.results.selection import StoredCell
from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.domain.fixture import Fixture
from orchestrator.domain.host import Host
from orchestrator.domain.progress import Progress
from orchestrator.domain.records import Setup
from orchestrator.domain.work import BEST, CellError, Status
from orchestrator.measure.preparation import Preparation
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.plan.devices import devices
from orchestrator.report.text import first_few, listed
from orchestrator.store import hostpaths
from orchestrator.store.results import ResultFolder


@dataclass(frozen=True)
class RebuiltCell:
    context: RunContext
    preparation: Preparation
    prepared: PreparedCell
    # Its logs/ is where the workers' logs go. It is in the cache, so that the result is unchanged.
    folder: ResultFolder
    # What is not as it was when the cell was measured, in sentences.
    changes: list[str]


def _request(stored: StoredCell, flags: Values) -> Request:
    """The result's request, for this cell's contender alone."""
    manifest = stored.manifest
    if manifest.imported:
        raise UsageError("Fairlap did not measure this result. Measure the model with `run`.")
    if manifest.anonymized:
        raise UsageError("this anonymized copy has lost its paths. Give the original result.")
    try:
        request = read(flags, repeat=str(stored.folder))
    except UsageError as error:
        raise UsageError(f"the result cannot be set up as it was measured: {error}") from None
    return replace(request, contenders=[stored.planned.contender])


def _changed_files(recorded: Fixture, current: Fixture) -> list[str]:
    names = sorted(recorded.sha256.keys() | current.sha256.keys())
    # Records such as factory.json change with Fairlap's version, and not only with the model.
    return [
        name
        for name in names
        if recorded.sha256.get(name) != current.sha256.get(name) and not name.endswith(".json")
    ]


def _changes(stored: StoredCell, prepared: PreparedCell, host: Host) -> Iterator[str]:
    manifest, model = stored.manifest, prepared.fixture.model
    if recorded := manifest.fixtures.get(stored.setup.fixture or ""):
        files = _changed_files(recorded, prepared.fixture.record)
        inputs = [name for name in files if name.startswith("inputs-")]
        # A factory's hash covers all Python files in its folder.
        of_model = [
            f"{name} or the code beside it" if name.endswith(".py") else name
            for name in files
            if name not in inputs
        ]
        if of_model:
            yield (
                f"The model {model.name} has changed since it was measured (in "
                f"{listed(first_few(of_model, 3))}). What follows is of the model as it is now, "
                "and the result's figures may not hold for it. `run --from` measures it again."
            )
        elif inputs:
            yield "The inputs are not those that were measured, so the figures may not hold."
    measured_on = manifest.host_of(stored.planned.id)
    if (measured_on.machine, measured_on.instruction_set) != (host.machine, host.instruction_set):
        yield (
            f"The cell was measured on another machine ({measured_on.cpu}). It is converted "
            "and run on this one."
        )


def _rebuilt(
    context: RunContext, stored: StoredCell, path: str, host: Host, folder: ResultFolder
) -> RebuiltCell:
    framework = context.request.catalog.framework(stored.summary.framework)
    if path not in framework.paths and stored.summary.path == BEST and not stored.setup.race:
        path = framework.candidates_for(stored.planned.case)[0]
    contender = stored.planned.contender.model_copy(update={"path": path})
    cell, setup = stored.planned.model_copy(update={"contender": contender}), Setup()
    if path not in framework.paths:
        raise CellError(Status.UNSUPPORTED, f"this Fairlap has no path {path}; measure it again")
    manifest = stored.manifest.model_copy(
        update={"setups": {cell.id: setup}, "host": host, "environments": {}, "fixtures": {}}
    )
    catalog, sites = context.request.catalog, context.sites
    preparation = Preparation(manifest, folder, catalog, sites, run.fixtures(context))
    site = sites.build(sites.order(contender, cell.case.device, host, cell.case.model))
    prepared = preparation.entries([cell], {cell.id: site}).get(cell.id)
    if prepared is None:
        raise CellError(setup.status or Status.FAILED, str(setup.reason))
    # One instance shows what all of them compute.
    prepared = replace(prepared, placements=())
    changes = list(_changes(stored, prepared, host))
    return RebuiltCell(context, preparation, prepared, folder, changes)


@contextmanager
def rebuilt(
    stored: StoredCell, path: str, flags: Values, progress: Progress
) -> Iterator[RebuiltCell]:
    """The cell, ready to run on `path`. A CellError while it is in use becomes a FairlapError."""
    with open_run_context(_request(stored, flags), progress) as context:
        host, plan, case = context.host(), stored.manifest.plan, stored.planned.case
        devices([case.device], host, named=True)
        folder = ResultFolder(context.workshop.cache.folder("logs", "rebuilt"))
        folder.logs.mkdir(exist_ok=True)
        own_case = [case_plan for case_plan in plan.heats if case_plan.case == case]
        try:
            with context.claiming(plan.model_copy(update={"heats": own_case}), host):
                cell = _rebuilt(context, stored, path, host, folder)
                for change in cell.changes:
                    progress.say(f"Warning: {change}")
                yield cell
        except CellError as error:
            reason = error.reason.replace("log: logs/", f"log: {hostpaths.shown(folder.logs)}/")
            raise FairlapError(f"{stored.summary.id}: {reason}.") from None
