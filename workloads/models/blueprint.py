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
    """What a case chooses of a model."""

    image_size: int = 0
    sequence_length: int = 0
    # Those of the weights or the data set; None for the model's own.
    classes: int | None = None
    training: bool = False


@dataclass
class Blueprint:
    inputs: list[str]
    # The layer that gives each output. For training, it is `logits` alone.
    outputs: dict[str, str] = field(default_factory=dict)
    layers: list[Layer] = field(default_factory=list)
    # The layer whose loss shows how large the error of a structural fault is.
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
        """Each layer's name, what it reads, and the values that none needs after it."""
        last = {name: layer.name for layer in self.layers for name in layer.reads}
        spent = {name: by for name, by in last.items() if name not in self.outputs.values()}
        return [
            (each.name, each.reads, [n for n in set(each.reads) if spent.get(n) == each.name])
            for each in self.layers
        ]

    def run(
        self, steps: Iterable[Callable[..., Value]], inputs: Mapping[str, Value]
    ) -> dict[str, Value]:
        """`steps` has a function for each layer."""
        values = dict(inputs)
        for step, (name, reads, spent) in zip(steps, self.wiring(), strict=True):
            values[name] = step(*(values[each] for each in reads))
            for each in spent:
                del values[each]
        return {name: values[layer] for name, layer in self.outputs.items()}

    def write(self, into: Path) -> None:
        listed = [{"kind": type(layer).__name__, **asdict(layer)} for layer in self.layers]
        (into / _FILE).write_text(json.dumps(vars(self) | {"layers": listed}), encoding="utf-8")

    @classmethod
    def read(cls) -> "Blueprint":
        """That of a worker's fixture."""

        def layer(kind: str, **fields: Any) -> Any:
            frozen = {n: tuple(v) if isinstance(v, list) else v for n, v in fields.items()}
            return getattr(layers, kind)(**frozen)

        stored = json.loads((folder("fixture") / _FILE).read_text(encoding="utf-8"))
        return cls(**stored | {"layers": [layer(**each) for each in stored["layers"]]})
