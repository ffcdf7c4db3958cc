"""`orchestrate run --resume`: run what a result lacks, if nothing that it rests on has changed."""

from orchestrator import __version__
from orchestrator.analysis.differences import (
    changes,
    environment_changes,
    fixture_facts,
    host_facts,
)
from orchestrator.app.benchmark import run
from orchestrator.app.configure.request import MAY_CHANGE, Request
from orchestrator.app.context.run_context import RunContext, open_run_context
from orchestrator.app.results.reports import Finished
from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.domain.progress import Progress
from orchestrator.domain.records import Manifest
from orchestrator.domain.work import Cell, CellError
from orchestrator.measure.environments import PendingEnvironment
from orchestrator.measure.measurement import Measurement
from orchestrator.measure.preparation import Preparation
from orchestrator.runtimes.runtime import WorkerEnvironment
from orchestrator.store.cache import Cache
from orchestrator.store.results import ResultFolder

_MOST_NAMED = 5


def _refuse_if(changed: list[str]) -> None:
    if changed:
        more = f", and {len(changed) - _MOST_NAMED} more" if len(changed) > _MOST_NAMED else ""
        raise UsageError(
            f"going on would mix runs that do not belong together: "
            f"{'; '.join(changed[:_MOST_NAMED])}{more}. The result stays as it is. Put that back, "
            "or measure the same plan afresh with --from."
        )


def _refuse_other(manifest: Manifest, here: dict[str, object]) -> None:
    _refuse_if(changes(host_facts(manifest), host_facts(manifest.model_copy(update=here))))


def _code(request: Request) -> dict[str, object]:
    return {
        "fairlap_version": __version__,
        "workloads_sha256": Cache().workloads_sha256,
        "contenders_sha256": request.contenders_sha256,
    }


def check_code(request: Request, manifest: Manifest) -> None:
    _refuse_other(manifest, _code(request))


def _checked_order(
    bench: RunContext, manifest: Manifest, cell: Cell
) -> WorkerEnvironment | PendingEnvironment:
    order = bench.sites.order(cell.contender, cell.case.device, manifest.host)
    key = manifest.setups[cell.id].environment or (
        order.recipe.key if isinstance(order, PendingEnvironment) else order.key
    )
    if (was := manifest.environments.get(key)) is None:
        return order
    # A local environment comes back the same from its lock. An image never does.
    if was.image_id and isinstance(order, PendingEnvironment) and not order.built:
        _refuse_if([f"{key} image: was {was.image_id[:19]}, now gone or built from other files"])
    site = bench.sites.build(order)
    _refuse_if(environment_changes(key, was, site.environment))
    return site


def _check_fixture(preparation: Preparation, manifest: Manifest, cells: list[Cell]) -> None:
    case = cells[0].case
    for name in filter(None, {manifest.setups[cell.id].fixture for cell in cells}):
        was, now = manifest.fixtures[name], preparation.fixture(case).record
        _refuse_if(changes(fixture_facts(was), fixture_facts(now), f"{case}: the "))


def _reopened(bench: RunContext, folder: ResultFolder) -> tuple[Manifest, Preparation, Measurement]:
    request, manifest = bench.request, folder.manifest()
    manifest.options = manifest.options.model_copy(
        update={name: getattr(request.options, name) for name in MAY_CHANGE}
    )
    for setup in manifest.setups.values():
        if setup.outside:
            setup.status, setup.reason, setup.outside = None, None, False
    preparation = Preparation(manifest, folder, request.catalog, bench.sites, run.fixtures(bench))
    return manifest, preparation, Measurement(manifest, folder, preparation)


def has_rounds_due(bench: RunContext, folder: ResultFolder) -> bool:
    return any(_reopened(bench, folder)[2].due())


def go_on(bench: RunContext, folder: ResultFolder) -> int | None:
    """Nothing in the result is changed until every check has passed."""
    request, progress = bench.request, bench.workshop.progress
    # Read only now: its own orchestrator may have been the one that we waited for.
    manifest, preparation, measurement = _reopened(bench, folder)
    due = [cells for _, cells, _ in measurement.due()]
    if not due:
        progress.say(f"Nothing is missing from {folder}.")
        if not manifest.complete:
            folder.write("manifest.json", manifest.model_copy(update={"complete": True}))
        return None

    _refuse_other(manifest, _code(request) | {"host": bench.host(), "host_id": bench.host_id})
    folder.logs.mkdir(exist_ok=True)
    try:
        orders = {c.id: _checked_order(bench, manifest, c) for cells in due for c in cells}
        for cells in due:
            _check_fixture(preparation, manifest, cells)
    except CellError as error:
        raise FairlapError(f"cannot resume: {error.reason}. The result stays as it is.") from None
    manifest.complete = False
    manifest.resumed.append(run.now())
    return run.carry_out(bench, manifest, folder, measurement, orders)


def resume(request: Request, folder: ResultFolder, progress: Progress) -> Finished:
    stored = folder.manifest()
    with open_run_context(request, progress) as bench, bench.claiming(stored.plan, stored.host):
        stopped = go_on(bench, folder)
    return run.finished(folder, request.options, progress, stopped)
