"""What the commands share: the cache, the runtimes, and the plan for this host."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from orchestrator.app.leftovers import remove_leftovers
from orchestrator.app.request import Request
from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.domain.host import Host
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.domain.records import Setup
from orchestrator.domain.work import Case, CellError, Contender, Plan, Status
from orchestrator.measure.sites import Order, Sites
from orchestrator.monitor.host import probe, probe_site
from orchestrator.plan import cells, costs, jobs
from orchestrator.plan.cases import Largest
from orchestrator.plan.devices import devices, missing_half
from orchestrator.plan.layouts import layouts
from orchestrator.plan.shapes import shapes
from orchestrator.plan.support import unsupported
from orchestrator.runtimes.local.runtime import LocalRuntime
from orchestrator.runtimes.network import Network
from orchestrator.runtimes.recipes import Cookbook
from orchestrator.runtimes.runtime import Runtime, Site, Workshop
from orchestrator.store import claims
from orchestrator.store.cache import Cache
from orchestrator.store.files import host_id


@dataclass(frozen=True)
class Planned:
    host: Host
    # With the devices resolved.
    options: Options
    plan: Plan
    setups: dict[str, Setup]
    # For the cells that can run.
    orders: dict[str, Site | Order]
    notes: list[str]


@contextmanager
def open_workshop(options: Options, progress: Progress) -> Iterator[Workshop]:
    cache, network = Cache(), Network.of(options)
    with cache.scratch() as scratch:
        cache.living_owners()
        yield Workshop(cache, scratch, network, progress)


def _stays_local(contender: Contender, options: Options) -> bool:
    own = contender.name.partition(":")[0] in options.python
    return options.lacks(contender.framework) or own or contender.framework in options.local


def _docker(request: Request, workshop: Workshop) -> Runtime | None:
    options = request.options
    needless = (options.python or options.local) and all(
        _stays_local(each, options) for each in request.contenders
    )
    if options.slurm or options.runtime == "local" or (options.runtime == "auto" and needless):
        return None
    from orchestrator.runtimes.docker.connect import connect
    from orchestrator.runtimes.docker.engine import NoEngineError

    try:
        docker = connect(workshop)
    except NoEngineError as error:
        if options.runtime == "docker":
            raise FairlapError(f"{error}. Start Docker, or use --runtime local.") from None
        workshop.progress.say(f"Using the local runtime (uv environments): {error}.")
        return None
    if docker.is_remote and (options.python or options.local):
        raise UsageError(
            f"--python and --local run here, and the engine is at {docker.engine.address}, so "
            "contenders would not share a machine. Leave them out, or use --runtime local."
        )
    return docker


class Bench:
    def __init__(self, request: Request, workshop: Workshop, docker: Runtime | None) -> None:
        """Checks what the user brings and names, which needs no knowledge of the host."""
        self.request = request
        self.workshop = workshop
        self.local = LocalRuntime(workshop)
        self.runtime = docker or self.local
        options = request.options
        self.cookbook = Cookbook(
            workshop.cache, workshop.network, workshop.progress, options.base_image, request.pins
        )
        self.sites = Sites(request.catalog, options, self.cookbook, self.runtime, self.local)
        for contender in request.contenders:
            self.sites.check(contender)

    def probe_order(self) -> Order | None:
        if self.runtime is self.local:
            return None
        return Order(self.runtime, self.cookbook.probe(self.request.catalog.probe))

    def host(self, may_build: bool = True) -> Host:
        order = self.probe_order()
        if order and (may_build or order.built):
            return probe(order.runtime, order.recipe)
        return probe(self.local, None)

    @property
    def host_id(self) -> str:
        return host_id(self.runtime.host_name)

    def probe_site(self) -> Site:
        order = self.probe_order()
        return probe_site(self.runtime, order.recipe if order else None)

    @contextmanager
    def claiming(self, plan: Plan, host: Host) -> Iterator[None]:
        """Waits until no other orchestrator measures on any of the plan's devices."""
        names = [name for heat in plan.heats for name in host.uuids(heat.case) or ["cpu"]]
        with self.runtime.claiming(names, self.probe_site):
            # The one before may have ended by being killed.
            remove_leftovers(self.workshop, None if self.runtime is self.local else self.runtime)
            yield

    def _devices(self, host: Host) -> tuple[list[str], list[str]]:
        request = self.request
        if request.job:
            # A node need have only its own job's.
            devices([request.job.case.device], host, named=True)
            return request.options.device, []
        asked = ["cpu"] if request.options.is_pinned else request.options.device
        return devices(asked, host, request.devices_named)

    def plan_jobs(self) -> Planned:
        """As far as can be known off the nodes. Its orders are those that any host can build."""
        request, catalog, host = self.request, self.request.catalog, self.host()
        chosen, notes = jobs.devices(request.options, request.devices_named)
        options = request.options.model_copy(update={"device": chosen})
        plan = cells.plan(options, request.contenders, options.threads or host.cores, catalog)
        plan = plan.model_copy(update={"heats": jobs.jobs(plan, options)})
        orders, bare = {}, host.model_copy(update={"gpus": []})
        for cell in plan.cells:
            framework = catalog.frameworks[cell.contender.framework]
            if cell.case.device_kind in framework.precisions and not framework.installation:
                with suppress(CellError):
                    orders[cell.id] = self.sites.order(cell.contender, cell.case.device, bare)
        return Planned(host, options, plan, {c.id: Setup() for c in plan.cells}, orders, notes)

    def plan(self, host: Host, largest: Largest | None = None) -> Planned:
        request = self.request
        chosen, notes = self._devices(host)
        options, catalog = request.options.model_copy(update={"device": chosen}), request.catalog
        placed, cut_down = layouts(options, host, request.layouts_named)
        notes += [*cut_down, *missing_half(options, request.options.device)]
        before = request.repeats.plan.threads if request.repeats else 0
        threads = options.threads or min(host.cores, before or host.cores)
        plan = cells.plan(options, request.contenders, threads, catalog, placed, largest)
        plan = jobs.share(plan, request.job, options) if request.job else plan
        # Until the search has run, a case stands for every batch.
        least = {"batch": 1} if options.seeks_largest and largest is None else {}
        refusals = [self.too_large(heat.case.but(**least), host) for heat in plan.heats]
        if all(refusals) and not request.job:
            raise UsageError(f"{refusals[0]}. Lower --batch, or the input's size.")
        if plan.threads > host.cores:
            notes.append(f"{plan.threads} threads share {host.cores} cores, which slows them.")
        setups, orders = {}, {}
        for heat, refusal in zip(plan.heats, refusals, strict=True):
            if (model := catalog.models[heat.case.model]).format == "onnx":
                shapes(model, heat.case, options.axes)
            for cell in heat.cells:
                setups[cell.id] = setup = Setup()
                why = unsupported(cell, catalog, host)
                try:
                    # What the user has yet to bring is unavailable, unless it could not run this.
                    lacking = options.lacks(cell.contender.framework)
                    if why and not (lacking and not model.format and heat.case.task == "inference"):
                        raise CellError(Status.UNSUPPORTED, why)
                    order = self.sites.order(cell.contender, cell.case.device, host)
                    if refusal:
                        raise CellError(Status.OUT_OF_MEMORY, f"not tried: {refusal}")
                    orders[cell.id] = order
                except CellError as error:
                    setup.status, setup.reason = error.status, error.reason
        return Planned(host, options, plan, setups, orders, notes)

    def too_large(self, case: Case, host: Host) -> str | None:
        return costs.too_large(self.request.catalog.models[case.model], case, host)


@contextmanager
def open_bench(request: Request, progress: Progress) -> Iterator[Bench]:
    with open_workshop(request.options, progress) as workshop:
        docker = _docker(request, workshop)
        owner = workshop.scratch.name
        with claims.living(owner, docker.name if docker else LocalRuntime.name):
            try:
                remove_leftovers(workshop, docker)
                yield Bench(request, workshop, docker)
            finally:
                if remove_leftovers(workshop, docker):
                    claims.forget(owner)
