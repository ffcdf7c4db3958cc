"""What a command that starts workers holds open: the cache, the runtimes and the host."""

from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.app.configure.additions import own_model
from orchestrator.app.configure.request import Request
from orchestrator.app.context.leftovers import remove_leftovers
from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.domain.host import Host
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.domain.work import Contender, Plan
from orchestrator.inputs import model_requirements
from orchestrator.measure.environments import PendingEnvironment, WorkerEnvironments
from orchestrator.monitor.host import probe, probe_site
from orchestrator.plan.fitting import smaller_variant
from orchestrator.runtimes.local.runtime import LocalRuntime
from orchestrator.runtimes.network import Network
from orchestrator.runtimes.recipes import RecipeResolver
from orchestrator.runtimes.runtime import Runtime, WorkerEnvironment, Workspace
from orchestrator.store import owners
from orchestrator.store.cache import Cache
from orchestrator.store.files import host_id


@contextmanager
def open_workspace(options: Options, progress: Progress) -> Iterator[Workspace]:
    cache, network = Cache(), Network.of(options)
    with cache.scratch() as scratch:
        cache.living_owners()
        yield Workspace(cache, scratch, network, progress)


def _stays_local(contender: Contender, options: Options) -> bool:
    has_own_python = contender.name.partition(":")[0] in options.python or (
        not contender.version and contender.framework in options.python
    )
    return (
        options.lacks(contender.framework) or has_own_python or contender.framework in options.local
    )


def _docker(request: Request, workshop: Workspace) -> Runtime | None:
    options = request.options
    needless = (options.python or options.local) and all(
        _stays_local(contender, options) for contender in request.contenders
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


class RunContext:
    def __init__(self, request: Request, workshop: Workspace, docker: Runtime | None) -> None:
        """Checks the user's interpreters, libraries and versions, without probing the host."""
        self.request = request
        self.workshop = workshop
        self.local = LocalRuntime(workshop)
        self.runtime = docker or self.local
        options = request.options
        self.cookbook = RecipeResolver(
            workshop.cache, workshop.network, workshop.progress, options.base_image, request.pins
        )
        self.sites = WorkerEnvironments(
            request.catalog, options, self.cookbook, self.runtime, self.local
        )
        for contender in request.contenders:
            self.sites.check(contender)
        asked = map(request.catalog.model, options.model if options.fit else ())
        stand_ins = [smaller_variant(model, request.catalog) for model in asked]
        for model in list(request.catalog.models.values()):
            if model.format:
                self._lock_requirements(model)
            elif model.name in options.model or model in stand_ins:
                self.sites.lock_requirements(model, request.contenders)

    def _lock_requirements(self, model: Model) -> None:
        """Where a requirements.txt that nobody named cannot be resolved, the model does without."""
        catalog, options = self.request.catalog, self.request.options
        framework, say = catalog.frameworks[model.reference], self.workshop.progress.say
        try:
            self.sites.lock_requirements(model, self.request.contenders)
        except FairlapError as error:
            if not (file := model_requirements.plain_file(model, options)):
                raise
            assert model.file
            options = model_requirements.without_file_beside(options)
            model = own_model(model.file.shown, options, catalog.frameworks)
            catalog.models[model.name] = model
            self.sites.lock_requirements(model, self.request.contenders)
            say(f"{file} is left out: {error}")
        for note in model_requirements.about_files(model, options, framework):
            say(note)

    def probe_order(self) -> PendingEnvironment | None:
        if self.runtime is self.local:
            return None
        return PendingEnvironment(self.runtime, self.cookbook.probe(self.request.catalog.probe))

    def host(self, may_build: bool = True) -> Host:
        order = self.probe_order()
        if order and (may_build or order.built):
            return probe(order.runtime, order.recipe)
        return probe(self.local, None)

    @property
    def host_id(self) -> str:
        return host_id(self.runtime.host_name)

    def probe_site(self) -> WorkerEnvironment:
        order = self.probe_order()
        return probe_site(self.runtime, order.recipe if order else None)

    @contextmanager
    def claiming(self, plan: Plan, host: Host) -> Iterator[None]:
        """Waits until no other orchestrator measures on any of the plan's devices."""
        names = [name for case_plan in plan.heats for name in host.uuids(case_plan.case) or ["cpu"]]
        with self.runtime.claiming(names, self.probe_site):
            # The orchestrator that we waited for may have been killed and left workers behind.
            remove_leftovers(self.workshop, None if self.runtime is self.local else self.runtime)
            yield


@contextmanager
def open_run_context(request: Request, progress: Progress) -> Iterator[RunContext]:
    with open_workspace(request.options, progress) as workshop:
        docker = _docker(request, workshop)
        owner = workshop.scratch.name
        with owners.living(owner, docker.name if docker else LocalRuntime.name):
            try:
                remove_leftovers(workshop, docker)
                yield RunContext(request, workshop, docker)
            finally:
                if remove_leftovers(workshop, docker):
                    owners.forget(owner)


# Earlier names, which released programs may still import.
open_workshop = open_workspace
Bench = RunContext
open_bench = open_run_context
