"""A model as a list of layers, which its fixture holds as layers.json."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from workloads.harness.channel import folder
from workloads.models import layers
from workloads.models.layers import Attention, Dropout, Layer, Shapes

Value = TypeVar("Value")
_FILE = "layers.json"


@dataclass(frozen=True)
class Sizes:
    """The properties of a model that depend on the case."""

    image_size: int = 0
    sequence_length: int = 0
    # The number of classes in the weights or the data set, or None for the model's default.
    classes: int | None = None
    training: bool = False


@dataclass
class Blueprint:
    inputs: list[str]
    # The layer that gives each output. For training, it is `logits` alone.
    outputs: dict[str, str] = field(default_factory=dict)
    layers: list[Layer] = field(default_factory=list)
    # The layer that the reference drops, to learn how large an error a structural fault causes.
    fault: str = ""

    def add(self, layer: Layer) -> str:
        self.layers.append(layer)
        return layer.name

    @property
    def shapes(self) -> Shapes:
        return {name: shape for layer in self.layers for name, shape in layer.shapes.items()}

    @property
    def dropout(self) -> float:
        rates = [layer.rate for layer in self.layers if isinstance(layer, Dropout)]
        return max(rates + [a.dropout for a in self.layers if isinstance(a, Attention)], default=0)

    def wiring(self) -> list[tuple[str, tuple[str, ...], list[str]]]:
        """For each layer: its name, the values it reads, and those that can be freed after it."""
        last = {name: layer.name for layer in self.layers for name in layer.reads}
        spent = {name: by for name, by in last.items() if name not in self.outputs.values()}
        return [
            (layer.name, layer.reads, [n for n in set(layer.reads) if spent.get(n) == layer.name])
            for layer in self.layers
        ]

    def run(
        self, steps: Iterable[Callable[..., Value]], inputs: Mapping[str, Value]
    ) -> dict[str, Value]:
        """Runs the model. `steps` has one function for each layer, in the same order."""
        values = dict(inputs)
        for step, (name, reads, spent) in zip(steps, self.wiring(), strict=True):
            values[name] = step(*(values[read] for read in reads))
            for value in spent:
                del values[value]
        return {name: values[layer] for name, layer in self.outputs.items()}

    def write(self, into: Path) -> None:
        listed = [{"kind": type(layer).__name__, **asdict(layer)} for layer in self.layers]
        (into / _FILE).write_text(json.dumps(vars(self) | {"layers": listed}), encoding="utf-8")

    @classmethod
    def read(cls) -> "Blueprint":
        """Reads the blueprint from the worker's fixture."""

        def layer(kind: str, **fields: Any) -> Any:
            frozen = {n: tuple(v) if isinstance(v, list) else v for n, v in fields.items()}
            return getattr(layers, kind)(**frozen)

        stored = json.loads((folder("fixture") / _FILE).read_text(encoding="utf-8"))
        return cls(**stored | {"layers": [layer(**entry) for entry in stored["layers"]]})
