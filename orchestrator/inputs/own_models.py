"""Values of --model that name a model of the user's, whichever source it comes from."""

from collections.abc import Iterable

from orchestrator.domain.catalog import Model
from orchestrator.domain.model_source import source_claiming, source_of
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.inputs import model_names
from orchestrator.store import hostpaths


def _is_path(given: str, beside: str | None) -> bool:
    if given.startswith(("/", "./", "../", "~")):
        return True
    return hostpaths.reach(hostpaths.absolute(given, beside)).exists()


def anchored(given: str, beside: str | None) -> str:
    """The value with an absolute path, if it names a file or a folder.

    A built-in model's name comes before a folder of that name, and a folder before a hub id.
    """
    if model_names.is_built_in(given):
        return given
    if _is_path(given, beside):
        return hostpaths.absolute(given, beside)
    source = source_claiming(given)
    return source.anchored(given, beside) if source else given


def is_own(given: str) -> bool:
    return not model_names.is_built_in(given) and source_claiming(given) is not None


def find(given: str, options: Options | None = None) -> Model:
    """Finds the user's model. `given` must be a value that `anchored` returned."""
    source = source_claiming(given)
    assert source
    return source.find_with(given, options or Options())


def fetch(models: Iterable[Model], options: Options, progress: Progress) -> None:
    """Downloads the weights of those models that come from the hub."""
    for model in models:
        source_of(model).fetch(model, options, progress)


def downloads_gb(models: Iterable[Model]) -> dict[str, float]:
    """What `fetch` would download, in words, with its size."""
    sizes = {model.name: source_of(model).download_bytes(model) for model in models}
    return {f"{name}, unless the hub's cache has it": n / 1e9 for name, n in sizes.items() if n}
