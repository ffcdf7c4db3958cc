"""The optimiser that every contender of a case trains with. docs/training.md has the formulas."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from workloads.harness import training
from workloads.harness.channel import folder

# The decay rates of the first and the second moment, in Adam, AdamW and LAMB.
BETAS = (0.9, 0.999)
_FILE = "optimizer.json"


@dataclass(frozen=True)
class Optimizer:
    """The defaults are those of a fixture that has no optimizer.json."""

    # sgd, momentum, adam, adamw or lamb.
    name: str = "momentum"
    learning_rate: float = training.LEARNING_RATE
    weight_decay: float = 0
    # Where dynamic loss scaling starts, in fp16.
    loss_scale: float = training.LOSS_SCALE

    @property
    def momentum(self) -> float:
        return training.MOMENTUM if self.name == "momentum" else 0

    @property
    def epsilon(self) -> float:
        """It is added to the root of the second moment, after the correction for its bias."""
        return 1e-6 if self.name == "lamb" else 1e-8

    def write(self, into: Path) -> None:
        if self != Optimizer():
            (into / _FILE).write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def read(cls) -> "Optimizer":
        """Reads the optimiser from the worker's fixture."""
        file = folder("fixture") / _FILE
        return cls(**json.loads(file.read_text(encoding="utf-8"))) if file.exists() else cls()


def is_matrix(shape: tuple[int, ...]) -> bool:
    """Only matrices, tables and kernels get weight decay and LAMB's scaling, not biases or gains.

    `shape` is the one that the tensor has in the fixture.
    """
    return len(shape) > 1
