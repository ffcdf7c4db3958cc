"""`orchestrate lock`: resolve the packages again, and look up the base images' digests."""

import json
from collections.abc import Iterator
from pathlib import Path

from orchestrator.app.configure.request import Request
from orchestrator.app.context.run_context import open_workspace
from orchestrator.domain.errors import FairlapError
from orchestrator.domain.progress import Progress
from orchestrator.runtimes import bases, locks
from orchestrator.runtimes.docker.engine import ENGINE_ERRORS, Engine, explanation
from orchestrator.runtimes.recipes import PROBE, Pins, RecipeResolver, key_of
from orchestrator.runtimes.runtime import Workspace
from orchestrator.store import hostpaths, shipped
from orchestrator.store.files import write_atomically


def _store(file: Path, previous: Path, lock: str) -> str:
    old = next((path.read_text(encoding="utf-8") for path in (file, previous) if path.exists()), "")
    changed = sorted(locks.pins(lock) - locks.pins(old))
    write_atomically(file, lock)
    what = ", ".join(f"{name} {version}" for name, version in changed) or "no version changed"
    return f"{hostpaths.shown(file)}: {what if old else f'{len(changed)} packages'}"


def _packages(request: Request, workspace: Workspace) -> Iterator[str]:
    cache, catalog = workspace.cache, request.catalog
    resolver = RecipeResolver(cache, workspace.network, workspace.progress, {}, Pins())
    wanted = [(c.framework, c.version) for c in request.contenders]
    if "all" in request.options.frameworks:
        wanted += [(name, None) for name in catalog.frameworks]
    for name, requested in dict.fromkeys(wanted):
        framework = catalog.frameworks[name]
        version = requested or framework.version
        for flavour, spec in framework.flavours.items():
            default = locks.shipped_file(name, flavour)
            cached = locks.own_file(cache, key_of(name, version, flavour), spec)
            is_default = version == framework.version and not framework.folder
            file = default if is_default and not shipped.in_wheel() else cached
            yield _store(
                file, default if is_default else cached, resolver.resolve(framework, version, spec)
            )
    if "all" in request.options.frameworks:
        default = locks.shipped_file(PROBE, "cpu")
        cached = locks.own_file(cache, key_of(PROBE, None, "cpu"), catalog.probe)
        lock = locks.resolve(catalog.probe, None, workspace.network)
        yield _store(cached if shipped.in_wheel() else default, default, lock)


def _repin_compose(old: dict[str, str], new: dict[str, str]) -> None:
    """Compose builds the orchestrator's own image, so a checkout's compose.yaml repeats one pin."""
    file = shipped.root() / "compose.yaml"
    if file.exists():
        text = file.read_text(encoding="utf-8")
        for tag, digest in old.items():
            text = text.replace(digest, new[tag])
        write_atomically(file, text)


def _bases(workspace: Workspace) -> Iterator[str]:
    pinned = bases.digests(workspace.cache)
    try:
        engine = Engine()
    except FairlapError as error:
        yield f"The base images keep their pins: {error}."
        return
    fresh = dict(pinned)
    for tag, old in pinned.items():
        try:
            fresh[tag] = engine.api.inspect_distribution(tag)["Descriptor"]["digest"]
            yield f"{tag}: {'unchanged' if fresh[tag] == old else fresh[tag]}"
        except ENGINE_ERRORS as error:
            yield f"{tag} keeps its pin: {workspace.network.redact(explanation(error))}."
    if fresh != pinned:
        write_atomically(bases.writable_file(workspace.cache), json.dumps(fresh, indent=2) + "\n")
        _repin_compose(pinned, fresh)


def lock(request: Request, progress: Progress) -> Iterator[str]:
    with open_workspace(request.options, progress) as workspace:
        yield from _packages(request, workspace)
        if "all" in request.options.frameworks:
            yield from _bases(workspace)
