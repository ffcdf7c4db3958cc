"""`orchestrate clean`: remove what Fairlap made and can make again. Results are never touched."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from orchestrator.app.bench import open_workshop
from orchestrator.app.leftovers import remove_leftovers
from orchestrator.app.request import Request
from orchestrator.domain.errors import FairlapError
from orchestrator.domain.progress import Progress
from orchestrator.runtimes.docker.engine import ENGINE_ERRORS, NoEngineError, explanation
from orchestrator.runtimes.docker.images import REPOSITORY
from orchestrator.runtimes.docker.runtime import DockerRuntime
from orchestrator.runtimes.runtime import Workshop
from orchestrator.store.cache import DISPOSABLE

# The folders of the cache whose entries begin with their framework's name.
_BY_FRAMEWORK = ("ceilings", "compiled", "converted", "environments", "images", "races")


def _images(workshop: Workshop, names: set[str] | None, dry: bool) -> Iterator[str]:
    try:
        docker = DockerRuntime(workshop)
    except NoEngineError as error:
        workshop.progress.say(f"No images were looked for: {error}.")
        return
    if not dry:
        remove_leftovers(workshop, docker)
    for tag, size in sorted(docker.built_images().items()):
        if names is None or tag.removeprefix(REPOSITORY).partition(":")[0] in names:
            try:
                if not dry:
                    docker.engine.api.remove_image(tag)
                yield f"image {tag} ({size / 1e9:.1f} GB)"
            except ENGINE_ERRORS as error:
                workshop.progress.say(f"The image {tag} stays: {explanation(error)}.")


def _paths(root: Path, names: set[str] | None) -> list[Path]:
    if names is None:
        return [root / folder for folder in DISPOSABLE if (root / folder).exists()]
    return sorted(
        p for folder in _BY_FRAMEWORK for n in names for p in root.glob(f"{folder}/{n}-*")
    )


def clean(request: Request, progress: Progress, dry: bool) -> Iterator[str]:
    """Gives each thing as it is removed, or as it would be."""
    everything = "all" in request.options.frameworks
    names = None if everything else {each.framework for each in request.contenders}
    with open_workshop(request.options, progress) as workshop:
        if not dry and workshop.cache.living_owners() - {workshop.scratch.name}:
            raise FairlapError("another Fairlap is using the cache. Try again when it has ended.")
        if not dry:
            remove_leftovers(workshop, None)
        yield from _images(workshop, names, dry)
        for path in _paths(workshop.cache.root, names):
            if not dry and path.is_dir():
                shutil.rmtree(path)
            elif not dry:
                path.unlink()
            yield str(path)
