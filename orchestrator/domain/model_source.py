"""A model source: one way in which --model can name a model.

The defaults here are those of a model that needs nothing from the user's disk.
"""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any, ClassVar

from orchestrator.domain.catalog import Format, Framework, Model
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.domain.registry import model_sources
from orchestrator.domain.work import Case


class ModelSource:
    # The `format` of its models, as a framework's manifest lists it under `reads`.
    format: ClassVar[Format | None] = None
    # Completes the sentence "TensorFlow does not read ...".
    description: ClassVar[str]
    # Whether its models are ONNX already. Any other is exported for the frameworks that read ONNX.
    is_onnx: ClassVar[bool] = False
    # Whether loading a model runs the user's code, which may import packages of their own.
    runs_user_code: ClassVar[bool] = False

    # Finding the model.

    def claims(self, given: str) -> bool:
        """Whether this value of --model is one for `find`."""
        return False

    def anchored(self, given: str, beside: str | None) -> str:
        """The value with any path in it made absolute, relative to the folder `beside`."""
        return given

    def find(self, given: str) -> Model:
        """Raises UsageError for a model that cannot be used. It must not run the user's code."""
        raise NotImplementedError

    def find_with(self, given: str, options: Options) -> Model:
        """As `find`, for a source that needs other options too, such as those of the network."""
        return self.find(given)

    # Its inputs.

    def requirements_beside(self, model: Model, named: Set[str]) -> list[str]:
        """The model's own requirements, where the user has lines for the packages in `named`."""
        return model.requirements

    def axis_names(self, model: Model) -> list[str] | None:
        """The names that --axes may give sizes to. None if only the model's worker can tell."""
        return []

    def batch_axes(self, model: Model) -> set[str]:
        """The names among `axis_names` that stand for the batch."""
        return set()

    def has_dynamic_batch(self, model: Model) -> bool:
        return True

    def fixture_request(self, model: Model, case: Case, axes: Mapping[str, int]) -> dict[str, Any]:
        """What the fixture maker needs to know of the sizes of the inputs.

        Planning calls this too, so raise UsageError here for a case that the model cannot take.
        """
        return {"axes": {}, "shapes": {}}

    # Its files.

    def download_bytes(self, model: Model) -> int:
        """The size of what `fetch` has yet to get."""
        return 0

    def bytes_to_store(self, model: Model, options: Options) -> int:
        """The disk space that the model's files have yet to take in Fairlap's cache."""
        return 0

    def fetch(self, model: Model, options: Options, progress: Progress) -> None:
        """Downloads what planning did not need, such as the weights."""

    def folder_for_reference(self, model: Model, staging: Path) -> Path | None:
        """The folder in which the fixture maker finds the model. Files may be put in `staging`."""
        return None

    def folder_for_worker(self, model: Model, framework: Framework) -> Path | None:
        """The folder in which a worker finds the model, unless the fixture has all it needs."""
        return None


def source_of(model: Model) -> ModelSource:
    return next(source for source in model_sources() if source.format == model.format)


def source_claiming(given: str) -> ModelSource | None:
    """None for the name of a model in the catalog."""
    return next((source for source in model_sources() if source.claims(given)), None)
