"""Built-in models are described under workloads/models/, as layers or as networks."""

from collections.abc import Mapping
from typing import Any

from orchestrator.domain.catalog import Model
from orchestrator.domain.model_source import ModelSource
from orchestrator.domain.work import Case


class BuiltIn(ModelSource):
    description = "a built-in model"

    def fixture_request(self, model: Model, case: Case, axes: Mapping[str, int]) -> dict[str, Any]:
        request = super().fixture_request(model, case, axes)
        if model.is_network and case.image_size:
            return request | {"sides": model.sides_at(case.image_size)}
        return request


SOURCE = BuiltIn()
