"""A recipe holds everything that decides an environment's contents. Both runtimes build from it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.domain.catalog import Flavour, Framework, Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.progress import Progress
from orchestrator.runtimes import bases, layers, locks
from orchestrator.runtimes.installation import Installation
from orchestrator.runtimes.network import Network
from orchestrator.store import shipped
from orchestrator.store.cache import Cache
from orchestrator.store.files import digest, folder_digest, write_atomically
from orchestrator.store.shipped import ImageSpec

PROBE = "probe"
# Measured with a fast connection. It is used only to estimate the time left.
_SECONDS_PER_GB = 30
# A guess at one package of a model's requirements, since a lock does not give sizes.
_PACKAGE_DOWNLOAD_GB = 0.005
_PACKAGE_DISK_GB = 0.02


def key_of(name: str, version: str | None, flavour: str) -> str:
    return "-".join(filter(None, (name, version, flavour)))


def shared_dockerfile() -> Path:
    return shipped.docker() / "contender/Dockerfile"


def dockerfile_in(folder: Path) -> Path:
    """The folder's Dockerfile, or the shared one if it has none."""
    dockerfile = folder / "Dockerfile"
    return dockerfile if dockerfile.is_file() else shared_dockerfile()


@dataclass(frozen=True)
class Recipe:
    name: str
    key: str
    spec: Flavour
    lock: str
    base_image: str
    cuda: int | None = None
    installation: Installation | None = None
    # A hash of the processor's instruction set, for code that is compiled with -march=native.
    instruction_set: str = ""
    # Set only for a --contender-dir. Any other recipe's is looked for in docker/NAME/.
    dockerfile: Path | None = None
    # The major and minor version of the lock's cuDNN; empty if it has none.
    cudnn: tuple[int, ...] = ()
    image: ImageSpec = field(default_factory=ImageSpec)
    # For a layer with a model's requirements, the framework's recipe that it is built on.
    parent: "Recipe | None" = None

    @property
    def to_install(self) -> str:
        """The part of the lock that building this recipe installs."""
        return layers.additions(self.lock, self.parent.lock) if self.parent else self.lock

    @property
    def expected_s(self) -> float:
        return 20 + self.spec.disk_gb * _SECONDS_PER_GB

    def content_digest(self) -> str:
        if self.parent:
            return digest(self.lock, self.parent.content_digest())
        if self.installation is None:
            return digest(self.lock)
        sources = folder_digest(shipped.workloads() / self.name)
        return digest(self.lock, self.installation.sha256, sources, self.instruction_set)


@dataclass(frozen=True)
class Pins:
    """The versions, locks and base images of a result that is being repeated.

    Versions are keyed by framework, and the other two by the recipe's key.
    """

    versions: dict[str, str] = field(default_factory=dict)
    locks: dict[str, str] = field(default_factory=dict)
    base_images: dict[str, str] = field(default_factory=dict)


class RecipeResolver:
    def __init__(
        self, cache: Cache, network: Network, progress: Progress, chosen: dict[str, str], pins: Pins
    ) -> None:
        """`chosen` has the user's base images by recipe name. The empty name applies to all."""
        self._cache = cache
        self._network = network
        self._progress = progress
        self._chosen = chosen
        self._pins = pins
        self._recipes: dict[tuple[object, ...], Recipe] = {}

    def default_version(self, framework: Framework) -> str | None:
        return self._pins.versions.get(framework.name, framework.version)

    def probe(self, spec: Flavour) -> Recipe:
        key = key_of(PROBE, None, "cpu")
        lock = self._existing_lock(PROBE, key, "cpu", spec, is_default=True) or ""
        base = self._base(PROBE, key, spec, None)
        return Recipe(
            PROBE, key, spec, lock, base, image=shipped.image_spec(shipped.PROBE_MANIFEST)
        )

    def recipe(
        self,
        framework: Framework,
        version: str | None,
        device_kind: str,
        installation: Installation | None = None,
        instruction_set: str = "",
        for_volta: bool = False,
    ) -> Recipe:
        flavour = installation.flavour(for_volta) if installation else device_kind
        library = installation.sha256 if installation else None
        # A sweep asks for the same recipe for each of its cells, and making one parses its lock.
        wanted = framework.name, version, flavour, library, instruction_set
        if wanted not in self._recipes:
            self._recipes[wanted] = self._make_recipe(
                framework, version, flavour, installation, instruction_set
            )
        return self._recipes[wanted]

    def _make_recipe(
        self,
        framework: Framework,
        version: str | None,
        flavour: str,
        installation: Installation | None,
        instruction_set: str,
    ) -> Recipe:
        version = version or self.default_version(framework)
        if flavour not in framework.flavours:
            flavour = next(iter(framework.flavours))
        name, spec = framework.name, framework.flavours[flavour]
        key = key_of(name, version, flavour)
        lock = self._existing_lock(
            name, key, flavour, spec, version == framework.version and not framework.folder
        )
        if lock is None:
            lock = self.resolve(framework, version, spec)
            write_atomically(locks.own_file(self._cache, key, spec), lock)
        cuda = spec.cuda or locks.cuda_major(lock)
        base = self._base(name, key, spec, cuda)
        if framework.folder:
            dockerfile, image = dockerfile_in(framework.folder.path), ImageSpec()
        else:
            dockerfile, image = None, shipped.image_spec(f"{name}/manifest.yaml")
        cudnn = locks.cudnn_version(lock)
        return Recipe(
            name,
            key,
            spec,
            lock,
            base,
            cuda,
            installation,
            instruction_set,
            dockerfile,
            cudnn,
            image,
        )

    def with_requirements(
        self, parent: Recipe, framework: Framework, version: str | None, model: Model
    ) -> Recipe:
        """The recipe with the model's requirements on top. Raises UsageError if they conflict."""
        if not model.requirements:
            return parent
        key = f"{parent.key}{layers.SEPARATOR}{digest(model.requirements)[:8]}"
        if (key,) not in self._recipes:
            lock = self._pins.locks.get(key) or self._layer_lock(parent, framework, version, model)
            count = len(locks.pins(layers.additions(lock, parent.lock)))
            sizes = {
                "download_gb": round(count * _PACKAGE_DOWNLOAD_GB, 3),
                "disk_gb": round(count * _PACKAGE_DISK_GB, 2),
            }
            layer = replace(
                parent,
                key=key,
                spec=parent.spec.model_copy(update=sizes),
                lock=lock,
                dockerfile=shipped.docker() / "model/Dockerfile",
                parent=parent,
            )
            self._recipes[key,] = layer if count else parent
        return self._recipes[key,]

    def _layer_lock(
        self, parent: Recipe, framework: Framework, version: str | None, model: Model
    ) -> str:
        name = f"{parent.key}{layers.SEPARATOR}{digest(model.requirements, parent.lock)[:12]}"
        file = self._cache.root / "locks" / f"{name}.txt"
        if file.exists():
            return file.read_text(encoding="utf-8")
        version = version or self.default_version(framework)
        with self._progress.step(f"Resolving the requirements of {model.name}", None, 10):
            try:
                lock = layers.resolve(
                    locks.requirements_at(parent.spec, version),
                    model.requirements,
                    parent.lock,
                    framework.distributions,
                    parent.spec.without,
                    self._network,
                )
            except locks.UnresolvableError as error:
                raise UsageError(
                    f"the requirements of {model.name} cannot be installed from wheels beside "
                    f"{framework.title} {version}: {error}. Correct or loosen them, name the "
                    f"version that they fit as in --frameworks {framework.name}@VERSION, or leave "
                    "out a requirements file beside the model with --requirements none."
                ) from None
        write_atomically(file, lock)
        return lock

    def resolve(self, framework: Framework, version: str | None, spec: Flavour) -> str:
        with self._progress.step(f"Resolving {framework.title} {version or ''}".strip(), None, 15):
            try:
                return locks.resolve(spec, version, self._network)
            except locks.UnresolvableError as error:
                if framework.folder and version == framework.version:
                    raise UsageError(
                        f"{framework.folder.shown}: its requirements cannot be installed from "
                        f"wheels: {error}. Correct them."
                    ) from None
                if version is None or not framework.distributions:
                    raise
                raise locks.explain(framework, version, error, self._network) from None

    def _existing_lock(
        self, name: str, key: str, flavour: str, spec: Flavour, is_default: bool
    ) -> str | None:
        if key in self._pins.locks:
            return self._pins.locks[key]
        files = [locks.own_file(self._cache, key, spec)]
        if is_default:
            # `lock` refreshes a checkout's own files, and an installed package's in the cache.
            files.insert(1 if shipped.in_wheel() else 0, locks.shipped_file(name, flavour))
        return next((file.read_text(encoding="utf-8") for file in files if file.exists()), None)

    def _base(self, name: str, key: str, spec: Flavour, cuda: int | None) -> str:
        # A layer records the base of the framework's image that it was built on.
        pinned = {
            recorded.partition(layers.SEPARATOR)[0]: image
            for recorded, image in self._pins.base_images.items()
        }
        chosen = self._chosen.get(name) or self._chosen.get("") or pinned.get(key)
        return chosen or bases.image(self._cache, spec.base, cuda)


# Earlier names, which released programs may still import.
Cookbook = RecipeResolver
