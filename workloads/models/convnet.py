"""Builds the blueprint of a convolutional classifier, and keeps track of each value's shape."""

from typing import Any

from workloads.models.blueprint import Blueprint
from workloads.models.layers import Concat, Conv, Dense, Dropout, Mean, Pair, Pool

IMAGES = "images"


class ConvNet:
    def __init__(self, image_size: int, epsilon: float) -> None:
        self.blueprint = Blueprint([IMAGES])
        self._epsilon = epsilon
        self._shapes = {IMAGES: (3, image_size)}

    def conv(
        self,
        names: tuple[str, str],
        reads: tuple[str, ...],
        outputs: int,
        kernel: Pair = (1, 1),
        stride: int = 1,
        padded: bool = True,
        **options: Any,
    ) -> str:
        """`names` are the convolution's and its batch norm's."""
        (name, norm), (channels, side) = names, self._shapes[reads[0]]
        padding = (kernel[0] // 2, kernel[1] // 2) if padded else (0, 0)
        sizes = channels, outputs, side, kernel, stride, padding
        conv = Conv(name, reads, norm, *sizes, self._epsilon, **options)
        self._shapes[name] = outputs, conv.output_side
        return self.blueprint.add(conv)

    def pool(self, name: str, x: str, stride: int, padding: int, average: bool = False) -> str:
        channels, side = self._shapes[x]
        self._shapes[name] = channels, (side + 2 * padding - 3) // stride + 1
        return self.blueprint.add(Pool(name, (x,), average, 3, stride, padding))

    def concat(self, name: str, *reads: str) -> str:
        self._shapes[name] = sum(self._shapes[x][0] for x in reads), self._shapes[reads[0]][1]
        return self.blueprint.add(Concat(name, reads))

    def classified(self, x: str, classes: int, dropout: float = 0) -> Blueprint:
        blueprint, features = self.blueprint, self._shapes[x][0]
        x = blueprint.add(Mean("features", (x,)))
        if dropout:
            x = blueprint.add(Dropout("dropout", (x,), dropout))
        blueprint.outputs = {"logits": blueprint.add(Dense("fc", (x,), features, classes))}
        return blueprint
