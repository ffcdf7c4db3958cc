"""What `orchestrate explain` finds. docs/explain.md describes it."""

from typing import Literal

from orchestrator.domain.fixture import Mismatch
from orchestrator.domain.records import SCHEMA_VERSION
from orchestrator.domain.work import Case, Frozen

# What is wrong: the engine on this path, the model's export to ONNX, or Fairlap's own reference.
Culprit = Literal["engine", "export", "reference"]
Finding = Literal[
    # `layer` is the first that parts from the reference.
    "layer",
    # Every layer is right, and `last_right` is the last of them.
    "after_last_layer",
    # The error grows from layer to layer, and none stands out.
    "gradual",
    # With the layers exposed, the output is right.
    "vanishes",
    # The output is right when the cell runs again.
    "not_reproduced",
    # `notes` says why the layers were not compared.
    "not_searched",
]


class LayerName(Frozen):
    # The name of the PyTorch module or the ONNX node, and its class or operator.
    name: str
    kind: str
    # Which value of it is meant, in words.
    description: str


class Search(Frozen):
    """The outcome of comparing a model's layers with those of the reference."""

    finding: Finding
    culprit: Culprit | None = None
    layer: LayerName | None = None
    # How the layer's value is wrong, and where.
    layer_reason: str | None = None
    layer_mismatch: Mismatch | None = None
    # The value before it, which still agrees with the reference.
    last_right: LayerName | None = None
    notes: list[str] = []


class CellOutput(Frozen):
    """What the result itself says of a wrong cell."""

    cell: str
    contender: str
    case: Case
    # The framework's configuration that gave the wrong output.
    path_used: str
    reason: str | None
    # None if the output is wrong as a whole, as one is that ignores its input.
    mismatch: Mismatch | None


# Pydantic lists the fields of the last base first.
class Explanation(Search, CellOutput):
    """All that is known of one wrong output."""


class Explanations(Frozen):
    schema_version: int = SCHEMA_VERSION
    result: str
    cells: list[Explanation]
