"""Hash-locked requirements: where they are kept, and resolving new ones."""

import re
from pathlib import Path

from orchestrator.domain.catalog import Flavour, Framework
from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.runtimes import conda, uv_tool
from orchestrator.runtimes.network import ADVICE, Network
from orchestrator.store import shipped
from orchestrator.store.cache import Cache
from orchestrator.store.files import digest

# One lock for every platform and Python, with names, versions and hashes and nothing else.
_COMPILE = (
    *("pip", "compile", "-", "--quiet", "--universal", "--no-header", "--no-annotate"),
    *("--python-version", uv_tool.OLDEST_PYTHON, "--only-binary", ":all:"),
)
# The words with which uv begins, before it gives the reason.
_NO_SOLUTION = re.compile(r"^.*?No solution found.*?(?=Because)")


class UnresolvableError(UsageError):
    """The index answered, and no set of packages fits."""


class UnresolvableCondaError(UnresolvableError):
    """conda-forge answered, and no set of its packages fits."""


def shipped_file(name: str, flavour: str) -> Path:
    return shipped.docker() / name / f"requirements-{flavour}.txt"


def own_file(cache: Cache, key: str, spec: Flavour) -> Path:
    """The lock in the cache, for another version or for pins refreshed outside a checkout."""
    return cache.root / "locks" / f"{key}-{digest([*spec.requirements, *spec.conda])[:8]}.txt"


def pins(lock: str) -> set[tuple[str, str]]:
    """The name and version of each package, those from conda-forge included."""
    return set(re.findall(r"^([\w.-]+)==([^\s;]+)", lock, re.MULTILINE)) | conda.pins(lock)


def cuda_major(lock: str) -> int | None:
    runtimes = [v for name, v in pins(lock) if name.startswith("nvidia-cuda-runtime")]
    return max((int(version.split(".")[0]) for version in runtimes), default=None)


def cudnn_version(lock: str) -> tuple[int, ...]:
    """The major and minor version of the lock's cuDNN. Empty for a lock without cuDNN."""
    versions = [version for name, version in pins(lock) if name.startswith("nvidia-cudnn-cu")]
    return max((tuple(map(int, version.split(".")[:2])) for version in versions), default=())


def requirements_at(spec: Flavour, version: str | None) -> list[str]:
    return [line.replace("{version}", version or "") for line in spec.requirements]


def resolve(spec: Flavour, version: str | None, network: Network) -> str:
    from_conda = _resolve_conda(spec, version, network) if spec.conda else ""
    return compiled(requirements_at(spec, version), spec.without, network, "--refresh") + from_conda


def _resolve_conda(spec: Flavour, version: str | None, network: Network) -> str:
    wanted = [line.replace("{version}", version or "") for line in spec.conda]
    done = conda.run(network, "resolve", *wanted)
    if done.returncode == 0:
        return done.stdout
    cause = uv_tool.complaint(done.stderr)
    if done.returncode == conda.UNRESOLVABLE:
        raise UnresolvableCondaError(cause)
    raise FairlapError(f"cannot resolve packages from conda-forge: {cause}. {conda.ADVICE}.")


def compiled(wanted: list[str], without: list[str], network: Network, *flags: str | Path) -> str:
    """The lock of the `wanted` packages and their dependencies, except those in `without`."""
    omitted = [f"--no-emit-package={name}" for name in without]
    done = uv_tool.run(
        network, *_COMPILE, *omitted, "--generate-hashes", *flags, stdin="\n".join(wanted)
    )
    if done.returncode == 0:
        return done.stdout
    if "No solution found" in done.stderr:
        raise UnresolvableError(_NO_SOLUTION.sub("", uv_tool.complaint(done.stderr)))
    raise FairlapError(
        f"cannot reach the package index: {uv_tool.complaint(done.stderr)}. {ADVICE}."
    )


def explain(framework: Framework, version: str, cause: Exception, network: Network) -> UsageError:
    """Why a version could not be locked, with the releases on either side of it."""
    plain = UsageError(
        f"{framework.title} {version} cannot be installed: {cause}. Try another version."
    )
    if isinstance(cause, UnresolvableCondaError):
        return plain
    distribution, nearest = framework.distributions[0], []
    for bound, resolution in (("<=", "highest"), (">=", "lowest")):
        arguments = (*_COMPILE, "--no-deps", "--resolution", resolution)
        resolved = uv_tool.run(network, *arguments, stdin=f"{distribution}{bound}{version}")
        nearest += [release for _, release in sorted(pins(resolved.stdout))]
    if not nearest or len(set(nearest)) < len(nearest):
        return plain
    offers = " or ".join(f"{framework.name}@{release}" for release in nearest)
    return UsageError(
        f"{framework.title} has no release {version} for Python {uv_tool.OLDEST_PYTHON} or later. "
        f"Did you mean {offers}?"
    )
