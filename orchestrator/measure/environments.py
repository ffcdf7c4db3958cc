"""Where each contender runs: an image, a locked local environment, or the user's own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.domain.catalog import Catalog, Framework, Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.host import TURING, Host
from orchestrator.domain.model_source import source_of
from orchestrator.domain.options import Options
from orchestrator.domain.records import Environment
from orchestrator.domain.work import Case, CellError, Contender, Status
from orchestrator.measure import obstacles
from orchestrator.runtimes import installation
from orchestrator.runtimes.recipes import Recipe, RecipeResolver
from orchestrator.runtimes.runtime import Runtime, WorkerEnvironment
from orchestrator.store.files import digest


@dataclass(frozen=True)
class PendingEnvironment:
    """An environment that may have yet to be built."""

    runtime: Runtime
    recipe: Recipe

    @property
    def built(self) -> bool:
        return self.runtime.has(self.recipe)

    @property
    def parts(self) -> list["PendingEnvironment"]:
        """What is built for it, in order: a model's layer comes after its framework."""
        parent = self.recipe.parent
        return [PendingEnvironment(self.runtime, parent), self] if parent else [self]


def _version_in(environment: Environment, framework: Framework) -> str | None:
    held = (environment.packages.get(name) for name in framework.distributions)
    return next((version.partition("+")[0] for version in held if version), None)


def _same_release(a: str | None, b: str | None) -> bool:
    return re.sub(r"(\.0)+$", "", a or "") == re.sub(r"(\.0)+$", "", b or "")


def _refuse(obstacle: str | None) -> None:
    if obstacle:
        raise CellError(Status.UNAVAILABLE, obstacle)


class WorkerEnvironments:
    def __init__(
        self,
        catalog: Catalog,
        options: Options,
        cookbook: RecipeResolver,
        main: Runtime,
        local: Runtime,
    ) -> None:
        """Checks the user's interpreters and installations, and builds nothing."""
        self._catalog = catalog
        self._options = options
        self._cookbook = cookbook
        self._main = main
        self._local = local
        self._own = {name: self._own_site(name, python) for name, python in options.python.items()}
        self._installations = {
            name: installation.as_one_prefix(
                installation.find(framework, framework.installation, prefix),
                main.workshop.temporary(name),
            )
            for name, framework in catalog.frameworks.items()
            if framework.installation and (prefix := options.installations.get(name))
        }
        self._built: dict[tuple[str, str], WorkerEnvironment | CellError] = {}
        # The recipe in which each model with requirements has its fixture made and is exported.
        self._model_recipes: dict[str, Recipe] = {}

    def _own_site(self, name: str, python: str) -> WorkerEnvironment:
        framework_name, _, wanted = name.partition("@")
        framework = self._catalog.framework(framework_name)

        def refusal(why: str) -> UsageError:
            return UsageError(f"--python {name}: cannot use {python}: {why}.")

        if framework.installation:
            raise refusal(f"{framework.title} is no Python package; use --{framework.name} FOLDER")
        if not framework.distributions:
            raise refusal(f"the manifest of {framework.title} names no `distributions`; add them")
        if not Path(python).is_file():
            raise refusal("there is no such file; give the path of an environment's `python`")
        try:
            environment = self._local.described(python)
        except CellError as error:
            raise refusal(f"it does not run as Python 3.10 or later ({error.reason})") from None
        version = _version_in(environment, framework)
        if not version or "numpy" not in environment.packages:
            raise refusal(f"it needs {framework.distributions[0]} and numpy; install them there")
        if wanted and not _same_release(wanted, version):
            raise refusal(f"it holds {framework.title} {version}, not {wanted}")
        return WorkerEnvironment(f"{framework.name}-{version}-own", self._local, environment)

    @property
    def own_packages(self) -> list[dict[str, str]]:
        return [site.environment.packages for site in self._own.values()]

    def _own_for(self, framework: Framework, version: str | None) -> WorkerEnvironment | None:
        site = self._own.get(f"{framework.name}@{version}") or self._own.get(framework.name)
        held = _version_in(site.environment, framework) if site else None
        return site if version is None or _same_release(version, held) else None

    def _runtime_for(self, framework: Framework) -> Runtime:
        return self._local if framework.name in self._options.local else self._main

    def check(self, contender: Contender) -> None:
        """Raises UsageError for a version that does not exist."""
        framework = self._catalog.frameworks[contender.framework]
        unlocked = contender.version or framework.folder
        if unlocked and not self._own_for(framework, contender.version):
            self._cookbook.recipe(framework, contender.version, "cpu")

    def lock_requirements(self, model: Model, contenders: Sequence[Contender]) -> None:
        """Locks a model's requirements against its framework. Raises UsageError if they conflict.

        They may fit only the versions that the user measures, and then the first of those serves as
        the model's reference in place of the default version.
        """
        framework = self._catalog.frameworks[model.reference]
        if not model.requirements or self._own.get(framework.name):
            return
        named = [c.version for c in contenders if c.framework == framework.name]
        versions = [version for version in named or [None] if not self._own_for(framework, version)]
        if not versions:
            return
        recipes = {version: self._layered(framework, version, model) for version in versions}
        self._model_recipes[model.name] = recipes.get(None, recipes[versions[0]])

    def _layered(self, framework: Framework, version: str | None, model: Model) -> Recipe:
        recipe = self._cookbook.recipe(framework, version, "cpu")
        return self._cookbook.with_requirements(recipe, framework, version, model)

    @property
    def model_locks(self) -> dict[str, str]:
        """A hash of each model's locked packages, by its name. A fixture depends on them."""
        return {name: digest(recipe.lock) for name, recipe in self._model_recipes.items()}

    @property
    def model_recipes(self) -> list[Recipe]:
        return list(self._model_recipes.values())

    def _users_own(self, framework: Framework) -> list[WorkerEnvironment]:
        return [
            site for name, site in self._own.items() if name.partition("@")[0] == framework.name
        ]

    def order(
        self, contender: Contender, device: str, host: Host, model: str | None = None
    ) -> WorkerEnvironment | PendingEnvironment:
        """The environment that a contender needs on this device. Nothing is built yet.

        It has the requirements of `model` if the contender is that model's own framework. This
        resolves a lock file if there is none. It raises CellError if the contender is unavailable.
        """
        framework = self._catalog.frameworks[contender.framework]
        if users_own := self._own_for(framework, contender.version):
            return users_own
        kind, _, index = device.partition(":")
        brought = self._installations.get(framework.name)
        if framework.installation and not brought:
            raise CellError(
                Status.UNAVAILABLE,
                f"no build of it was given; add one with --{framework.name} FOLDER or "
                f"FAIRLAP_{framework.name.upper()} (see docs/{framework.name}.md)",
            )
        if brought and kind == "cuda" and not brought.cuda:
            raise CellError(
                Status.UNAVAILABLE,
                "the installation was built without CUDA; give one with it, or use --device cpu",
            )
        library = brought.library if brought else None
        if brought and library and brought.flavour() not in framework.flavours:
            raise CellError(
                Status.UNAVAILABLE,
                f"the library was built with CUDA {library.cuda_major}; build it with 12 or 13",
            )
        if kind == "cuda":
            _refuse(obstacles.without_cuda(framework, host))
        gpu = host.gpus[int(index or 0)] if kind == "cuda" and host.gpus else None
        recipe = self._cookbook.recipe(
            framework,
            contender.version,
            kind,
            brought,
            host.instruction_set if brought else "",
            for_volta=gpu is not None and gpu.capability < TURING,
        )
        runtime = self._runtime_for(framework)
        if library and runtime is not self._local:
            _refuse(obstacles.in_image(framework, library, recipe, host))
        if gpu:
            version = contender.version or self._cookbook.default_version(framework)
            _refuse(obstacles.on_gpu(framework, version, recipe, host, gpu))
        if model and (to_run := self._catalog.models[model]).reference == framework.name:
            recipe = self._cookbook.with_requirements(recipe, framework, contender.version, to_run)
        return PendingEnvironment(runtime, recipe)

    def build(self, order: WorkerEnvironment | PendingEnvironment) -> WorkerEnvironment:
        """Builds the environment if necessary. A failed build is not retried in this command."""
        if isinstance(order, WorkerEnvironment):
            return order
        runtime, recipe = order.runtime, order.recipe
        key = runtime.name, recipe.key
        if key not in self._built:
            try:
                self._built[key] = WorkerEnvironment(
                    recipe.key, runtime, runtime.provide(recipe), recipe.lock
                )
            except CellError as error:
                self._built[key] = error
        built = self._built[key]
        if isinstance(built, CellError):
            raise built
        return built

    def built(self, framework: Framework, device: str, host: Host) -> WorkerEnvironment | None:
        """The environment of a framework's default version, or None if it is not built yet."""
        contender = Contender(name="", framework=framework.name, version=None, path="", named=False)
        try:
            order = self.order(contender, device, host)
            return (
                self.build(order) if isinstance(order, WorkerEnvironment) or order.built else None
            )
        except CellError:
            return None

    def converter_order(self, framework: Framework, case: Case) -> PendingEnvironment | None:
        """The environment of a converter that does not run in its framework's own."""
        converter = framework.converter_for(case)
        if not converter or not converter.runs_in:
            return None
        host = self._catalog.frameworks[converter.runs_in]
        needs = Model(
            name=f"{framework.title}'s converter", about="", requirements=converter.requirements
        )
        # What the framework leaves out, such as a telemetry package, its converter leaves out too.
        without = [name for flavour in framework.flavours.values() for name in flavour.without]
        parent = self._cookbook.recipe(host, None, "cpu")
        spec = parent.spec.model_copy(update={"without": [*parent.spec.without, *without]})
        layer = self._cookbook.with_requirements(replace(parent, spec=spec), host, None, needs)
        return PendingEnvironment(self._runtime_for(framework), layer)

    def reference_orders(self, model: str) -> list[WorkerEnvironment | PendingEnvironment]:
        """The environments in which a fixture can be made, in order of preference.

        The pinned environment comes first if it is already built. The others are fallbacks, so that
        one framework's broken image does not leave every contender without a fixture.
        """
        framework = self._catalog.frameworks[self._catalog.models[model].reference]
        main, users_own = self._runtime_for(framework), self._users_own(framework)
        if model in self._model_recipes:
            return [PendingEnvironment(main, self._model_recipes[model])]
        if users_own and self._catalog.models[model].requirements:
            return [*users_own]
        recipe = self._cookbook.recipe(framework, None, "cpu")
        pinned = [
            PendingEnvironment(runtime, recipe) for runtime in dict.fromkeys((main, self._local))
        ]
        # Only the user's own environment has the packages that their factory may import.
        if pinned[0].built and not source_of(self._catalog.models[model]).runs_user_code:
            return [pinned[0], *users_own, *pinned[1:]]
        return [*users_own, *pinned]

    def reference(self, model: str) -> WorkerEnvironment:
        errors = []
        for order in self.reference_orders(model):
            try:
                return self.build(order)
            except CellError as error:
                errors.append(error)
                if error.outside:
                    break
        reason = f"the fixture could not be made: {errors[0].reason}"
        raise CellError(Status.FAILED, reason, errors[0].outside)


# Earlier names, which released programs may still import.
Sites = WorkerEnvironments
Order = PendingEnvironment
