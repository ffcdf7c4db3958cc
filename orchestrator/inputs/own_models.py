"""Values of --model that name a model of the user's, whichever source it comes from."""

from orchestrator.domain.catalog import Model
from orchestrator.domain.model_source import source_claiming


def anchored(given: str, beside: str | None) -> str:
    """The value with its file's absolute path, if it names a file."""
    source = source_claiming(given)
    return source.anchored(given, beside) if source else given


def is_own(given: str) -> bool:
    return source_claiming(given) is not None


def find(given: str) -> Model:
    """Finds the user's model. `given` must be a value that `anchored` returned."""
    source = source_claiming(given)
    assert source
    return source.find(given)
