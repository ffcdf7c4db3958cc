"""A TorchScript file. Only a worker can tell what its inputs are, since they are pickled."""

from collections.abc import Mapping
from typing import Any

from orchestrator.domain.catalog import Model
from orchestrator.domain.work import Case
from orchestrator.sources.torch_file import TorchFile


class TorchScript(TorchFile):
    format = "torchscript"
    description = "a TorchScript file"
    suffix = (".pt", ".pth", ".ts", ".torchscript")

    def axis_names(self, model: Model) -> None:
        return None

    def fixture_request(self, model: Model, case: Case, axes: Mapping[str, int]) -> dict[str, Any]:
        return {"axes": dict(axes), "shapes": {}}


SOURCE = TorchScript()
