"""What a user's own model is trained to minimise. The fixture maker decides, and workers read."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from workloads.harness.channel import folder

CROSS_ENTROPY, BINARY_CROSS_ENTROPY, MSE = "cross-entropy", "binary-cross-entropy", "mse"
# The model returns its own loss.
OUTPUT = "output"
# Probabilities are kept this far from 0 and 1 before their logarithm is taken. It is about Keras's
# margin, and 1 less this is the same number in fp32 and in float64.
LEAST_PROBABILITY = 2.0**-23
_FILE = "objective.json"


@dataclass(frozen=True)
class Term:
    """One output's part of the loss, which is a mean over its values. The parts are added."""

    # The output's position among the tensors that the model returns.
    output: int
    # The name of its labels among the fixture's inputs. It is empty if the output is a loss itself.
    labels: str = ""
    # For cross-entropy, the axis of the classes: 1 or -1.
    class_axis: int = -1
    # Whether the output holds probabilities, and not logits.
    is_probability: bool = False


@dataclass(frozen=True)
class Objective:
    loss: str
    terms: list[Term]
    # For a PyTorch module: the inputs that it takes, and those that it changes in place.
    inputs: list[str] = field(default_factory=list)
    changed_inputs: list[str] = field(default_factory=list)
    # For a Keras model: the names in the fixture of its `weights`, in their order.
    weights: list[str] = field(default_factory=list)

    def write(self, into: Path) -> None:
        (into / _FILE).write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def read(cls) -> "Objective":
        """Reads the objective from the worker's fixture."""
        stored = json.loads((folder("fixture") / _FILE).read_text(encoding="utf-8"))
        return cls(**stored | {"terms": [Term(**term) for term in stored["terms"]]})
