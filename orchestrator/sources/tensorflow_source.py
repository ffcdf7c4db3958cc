"""What the sources of TensorFlow's models have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.domain.catalog import Framework, Model
from orchestrator.domain.work import Case
from orchestrator.sources.file_source import FileSource
from orchestrator.store import model_folders

# The converter to ONNX. Earlier releases do not work with NumPy 2, and Keras refuses them too.
CONVERTER = "tf2onnx>=1.17"


class TensorFlowSource(FileSource):
    """Only TensorFlow can tell a model's inputs, so the fixture maker works out their sizes."""

    runs_user_code = True

    def files(self, model: Model) -> dict[str, Path]:
        """The model's files, by the names under which a worker finds them."""
        raise NotImplementedError

    def axis_names(self, model: Model) -> None:
        return None

    def fixture_request(self, model: Model, case: Case, axes: Mapping[str, int]) -> dict[str, Any]:
        return {"axes": dict(axes), "shapes": {}}

    def folder_for_reference(self, model: Model, staging: Path) -> Path:
        return model_folders.holding(self.files(model))

    def folder_for_worker(self, model: Model, framework: Framework) -> Path | None:
        return model_folders.holding(self.files(model)) if self.format in framework.reads else None
