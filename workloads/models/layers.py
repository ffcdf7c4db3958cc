"""The layers from which a model is written once, as data, for every framework to build.

A layer reads values by name, and gives the one that has its own name. Images are NCHW, and weights
have PyTorch's shapes.
"""

from dataclasses import dataclass

import numpy as np

from workloads.harness.tensors import Array

Pair = tuple[int, int]
Shapes = dict[str, tuple[int, ...]]
NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


@dataclass(frozen=True)
class Layer:
    name: str
    reads: tuple[str, ...]

    @property
    def shapes(self) -> Shapes:
        return {}


@dataclass(frozen=True)
class Conv(Layer):
    """A convolution and its batch norm. If it reads a second value, that is added as a shortcut."""

    norm: str
    channels: int
    outputs: int
    # The height and width of its input, which is square.
    side: int
    kernel: Pair
    stride: int
    padding: Pair
    epsilon: float
    groups: int = 1
    relu: bool = True
    # The means of the batch norm's seeded weight and bias.
    gain: float = 1
    shift: float = 0

    @property
    def output_side(self) -> int:
        return (self.side + 2 * self.padding[0] - self.kernel[0]) // self.stride + 1

    @property
    def shapes(self) -> Shapes:
        kernel = (self.outputs, self.channels // self.groups, *self.kernel)
        return {f"{self.name}.weight": kernel} | {
            f"{self.norm}.{part}": (self.outputs,) for part in NORM_PARTS
        }


@dataclass(frozen=True)
class Pool(Layer):
    """Average or max pooling.

    The average includes the padding. Max pooling always follows a ReLU, so it may pad with zeros.
    """

    average: bool
    kernel: int
    stride: int
    padding: int = 0


@dataclass(frozen=True)
class Concat(Layer):
    """Concatenates its inputs along the channels."""


@dataclass(frozen=True)
class Mean(Layer):
    """Global average pooling: the mean over the pixels of each image."""


@dataclass(frozen=True)
class First(Layer):
    """Selects the first token of each sequence."""


@dataclass(frozen=True)
class Dropout(Layer):
    rate: float


@dataclass(frozen=True)
class Dense(Layer):
    width: int
    outputs: int
    # relu, gelu (the exact one) or tanh.
    activation: str | None = None
    # An embedding's table that serves as its weights. It then has no bias.
    tied: str | None = None
    # Scales its seeded weights.
    gain: float = 1

    @property
    def shapes(self) -> Shapes:
        if self.tied:
            return {}
        return {
            f"{self.name}.weight": (self.outputs, self.width),
            f"{self.name}.bias": (self.outputs,),
        }


@dataclass(frozen=True)
class Embed(Layer):
    """Reads tokens, and their types if it has a table of those. Token 0 is padding."""

    table: str
    tokens: int
    width: int
    length: int
    # The name of a learnt table of positions; `most` is its number of rows. Without one, positions
    # are sinusoids, and tokens are scaled by the square root of the width.
    positions: str | None = None
    most: int = 0
    types: str | None = None

    @property
    def shapes(self) -> Shapes:
        tables = ((self.table, self.tokens), (self.positions, self.most), (self.types, 2))
        return {name: (rows, self.width) for name, rows in tables if name}

    def sinusoids(self) -> Array:
        """All the sines, then all the cosines."""
        half = self.width // 2
        angles = np.arange(self.length)[:, None] / 10000 ** (np.arange(half) / half)
        return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)


@dataclass(frozen=True)
class Attention(Layer):
    """Multi-head attention. It reads the queries' sequence, the keys' and the padding mask.

    Padding comes at the end of a sequence, so causal attention does not need the mask.
    """

    # The dense layers of the query, key, value and output.
    projections: tuple[str, ...]
    width: int
    heads: int
    dropout: float
    causal: bool = False

    @property
    def shapes(self) -> Shapes:
        parts = {"weight": (self.width, self.width), "bias": (self.width,)}
        return {f"{n}.{part}": shape for n in self.projections for part, shape in parts.items()}


@dataclass(frozen=True)
class Norm(Layer):
    """The layer norm of the sum of what it reads."""

    width: int
    epsilon: float

    @property
    def shapes(self) -> Shapes:
        return {f"{self.name}.{part}": (self.width,) for part in ("weight", "bias")}
