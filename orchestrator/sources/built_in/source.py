"""Built-in models are described as layers, from which each framework builds its own."""

from orchestrator.domain.model_source import ModelSource


class BuiltIn(ModelSource):
    description = "a built-in model"


SOURCE = BuiltIn()
