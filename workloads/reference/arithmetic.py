"""Lower precisions, emulated in fp32, so that any processor can tell what error to expect."""

from collections.abc import Callable, Hashable

import numpy as np

from workloads.harness.tensors import Array

LARGEST = {"bf16": 3.38e38, "fp16": 65504.0}
# A magnitude above this is taken for a mask. A mask holds fp32's lowest number, where a model that
# ran in a smaller type would hold that type's lowest.
MASKED = 1e30
# Ten bits of mantissa, truncated: the worse of the two ways in which GPU kernels do it.
TF32_BITS = ~0x1FFF
# What is added to a number's bits before they are cut. Half of the last place makes that a
# rounding to the nearest, which is the other way.
TF32_OFFSETS = {"tf32": 0, "tf32-rounded": 0x1000}


def rounded(x: Array, kind: str) -> Array:
    if kind in TF32_OFFSETS:
        # Rounding a mask's value away from zero would make it infinite.
        offset = np.where(abs(x) < MASKED, np.int32(TF32_OFFSETS[kind]), np.int32(0))
        return np.asarray((x.view(np.int32) + offset) & TF32_BITS).view(np.float32)
    if max(x.max(initial=0), -x.min(initial=0)) > MASKED:
        x = np.where((abs(x) > MASKED) & np.isfinite(x), x.clip(-LARGEST[kind], LARGEST[kind]), x)
    if kind == "fp16":
        with np.errstate(over="ignore"):
            return x.astype(np.float16).astype(np.float32)
    # bf16 rounds to the nearest, and to the even on a tie. A test holds these lines against
    # ml_dtypes. That library is not used here, because a fixture may be made in a user's own
    # environment, which need not have it.
    bits = x.view(np.uint32)
    nearest = (bits + np.uint32(0x7FFF) + (bits >> 16 & 1)) & np.uint32(0xFFFF0000)
    return np.asarray(nearest).view(np.float32)


class Arithmetic:
    """An emulated precision.

    `operand` is the type to which the operands of matrix multiplications and convolutions are
    rounded, and `stored` the type to which every result is rounded. None means no rounding.
    """

    # Whether `operands` must be called even where a framework could round them faster itself.
    reads_operands = False

    def __init__(self, operand: str | None = None, stored: str | None = None) -> None:
        self.operand = operand
        self.stored = stored

    def operands(self, site: Hashable, x: Array, y: Array, axis: int | None) -> tuple[Array, Array]:
        """Rounds the two operands of one matrix multiplication or convolution.

        `site` identifies that operation within the model. If `y` is weights, `axis` is their output
        axis.
        """
        return (rounded(x, self.operand), rounded(y, self.operand)) if self.operand else (x, y)

    def select(
        self, scores: Array, axis: int, choose: Callable[[Array], Array], ordered: bool = True
    ) -> Array:
        """Runs an operator that chooses indices by comparing floats, such as top-k or argmax.

        `choose` gives the indices for any scores, with `axis` kept. Unless they are `ordered`, an
        engine may give them in any order.
        """
        return choose(scores)

    def note_unordered(self) -> None:
        """Is told of an operator whose results have no fixed order, such as box suppression."""

    def note_filter(self) -> None:
        """Is told of an operator that keeps as many values as meet a condition."""


class EightBit(Arithmetic):
    """The simplest post-training quantisation to int8.

    Each activation is quantised over the range that it had during calibration. Weights are
    quantised symmetrically, for each output channel.
    """

    reads_operands = True

    def __init__(self) -> None:
        super().__init__()
        self.calibrating = True
        self._ranges: dict[Hashable, tuple[float, float]] = {}

    def _activation(self, key: Hashable, x: Array) -> Array:
        low, high = self._ranges.get(key, (0.0, 0.0))
        if self.calibrating:
            self._ranges[key] = float(x.min(initial=low)), float(x.max(initial=high))
        if self.calibrating or low == high:
            return x
        step = (high - low) / 255
        zero = round(-low / step)
        return np.asarray(np.clip(np.rint(x / step), -zero, 255 - zero) * step, np.float32)

    def operands(self, site: Hashable, x: Array, y: Array, axis: int | None) -> tuple[Array, Array]:
        x = self._activation((site, 0), x)
        if axis is None:
            return x, self._activation((site, 1), y)
        if self.calibrating:
            return x, y
        others = tuple(other for other in range(y.ndim) if other != axis)
        step = np.maximum(np.abs(y).max(axis=others, keepdims=True) / 127, 1e-30)
        return x, np.asarray(np.rint(y / step) * step, np.float32)


EXACT = Arithmetic()
EMULATED = {
    "fp32": Arithmetic(),
    "tf32": Arithmetic("tf32"),
    "tf32-rounded": Arithmetic("tf32-rounded"),
    "bf32": Arithmetic("bf16"),
    "bf16": Arithmetic("bf16", "bf16"),
    "fp16": Arithmetic("fp16", "fp16"),
}
# A case that allows TF32 must pass both kinds of it, and must fail bf16, whether that is used for
# the operands of matrix multiplications alone (bf32) or throughout.
ALSO_EMULATED = {"tf32": ("tf32-rounded", "bf32", "bf16")}
