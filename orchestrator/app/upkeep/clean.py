"""`orchestrate clean`: remove what Fairlap made and can make again. Results are never touched."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from orchestrator.app.configure.request import Request
from orchestrator.app.context.leftovers import remove_leftovers
from orchestrator.app.context.run_context import open_workspace
from orchestrator.domain.errors import FairlapError
from orchestrator.domain.progress import Progress
from orchestrator.runtimes.docker.connect import connect
from orchestrator.runtimes.docker.engine import ENGINE_ERRORS, NoEngineError, explanation
from orchestrator.runtimes.docker.images import REPOSITORY
from orchestrator.runtimes.docker.transfer import VOLUME_PREFIX
from orchestrator.runtimes.layers import SEPARATOR
from orchestrator.runtimes.runtime import Workspace
from orchestrator.store.cache import DISPOSABLE

# The folders of the cache whose entries begin with their framework's name.
_BY_FRAMEWORK = ("ceilings", "compiled", "converted", "environments", "images", "races")


def _in_engine(workspace: Workspace, names: set[str] | None, dry: bool) -> Iterator[str]:
    try:
        docker = connect(workspace)
    except NoEngineError as error:
        workspace.progress.say(f"Docker's images are not cleaned: {error}.")
        return
    if not dry:
        remove_leftovers(workspace, docker)
    api = docker.engine.api
    # A model's layer goes before the framework's image that it is built on.
    images = sorted(docker.built_images().items(), key=lambda i: (SEPARATOR not in i[0], i[0]))
    removals = {
        f"image {tag} ({size / 1e9:.1f} GB)": partial(api.remove_image, tag)
        for tag, size in images
        if names is None or tag.removeprefix(REPOSITORY).partition(":")[0] in names
    } | {
        f"volume {volume}": partial(api.remove_volume, volume)
        for volume in docker.volumes()
        if names is None or volume.startswith(tuple(f"{VOLUME_PREFIX}{name}-" for name in names))
    }
    for description, remove in removals.items():
        try:
            if not dry:
                remove()
            yield description
        except ENGINE_ERRORS as error:
            workspace.progress.say(f"The {description} was not removed: {explanation(error)}.")


def _paths(root: Path, names: set[str] | None) -> list[Path]:
    if names is None:
        return [root / folder for folder in DISPOSABLE if (root / folder).exists()]
    return sorted(
        p for folder in _BY_FRAMEWORK for n in names for p in root.glob(f"{folder}/{n}-*")
    )


def clean(request: Request, progress: Progress, dry: bool) -> Iterator[str]:
    """Yields the name of each item as it is removed. With `dry`, nothing is really removed."""
    everything = "all" in request.options.frameworks
    names = None if everything else {contender.framework for contender in request.contenders}
    with open_workspace(request.options, progress) as workspace:
        if not dry and workspace.cache.living_owners() - {workspace.scratch.name}:
            raise FairlapError("another Fairlap is using the cache. Try again when it has ended.")
        if not dry:
            remove_leftovers(workspace, None)
        yield from _in_engine(workspace, names, dry)
        for path in _paths(workspace.cache.root, names):
            if not dry and path.is_dir():
                shutil.rmtree(path)
            elif not dry:
                path.unlink()
            yield str(path)
