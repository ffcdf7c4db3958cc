"""SSD on ResNet-34, as in MLPerf: the shapes that its definitions in every framework share.

MLPerf has one network for 300x300 and one for 1200x1200. They have the same weights and differ in
some strides. An image of any other size gets the strides of the one that is nearer by ratio.
"""

from typing import NamedTuple

from workloads.models.spec import Spec

BACKGROUND = 0
# A box's offsets are those of its centre's x and y, and of the logarithms of its width and height.
OFFSETS = 4
BOXES_PER_CELL = (4, 6, 6, 6, 4, 4)
NEGATIVES_PER_POSITIVE = 3
# Keeps the band of near ties, which loss.py explains, from closing when the losses reach zero.
NARROWEST_BAND = 1e-12
# A GPU's tensor cores need the number of channels to be a multiple of this.
CHANNEL_MULTIPLE = 8
_LARGE_FROM = 600


class Block(NamedTuple):
    """A basic block of ResNet."""

    inputs: int
    outputs: int
    stride: int


class Extra(NamedTuple):
    """A 1x1 and a 3x3 convolution, which make a smaller feature map from the one before."""

    inputs: int
    middle: int
    outputs: int
    stride: int
    padding: int


def _is_large(spec: Spec) -> bool:
    return spec.sides[0] >= _LARGE_FROM


def blocks(spec: Spec) -> list[Block]:
    """ResNet-34's first three stages. The third has stride 1 here, where ResNet has 2."""
    width = spec.config["width"]
    listed = []
    for stage, count in enumerate(spec.config["blocks"]):
        outputs = spec.config["width"] << stage
        listed.append(Block(width, outputs, 2 if stage == 1 else 1))
        listed += [Block(outputs, outputs, 1)] * (count - 1)
        width = outputs
    return listed


def extras(spec: Spec) -> list[Extra]:
    narrow, usual, wide = (spec.config["width"] * factor for factor in (2, 4, 8))
    return [
        Extra(usual, usual, wide, stride=2, padding=1),
        Extra(wide, usual, wide, stride=2, padding=1),
        Extra(wide, narrow, usual, stride=2, padding=1),
        Extra(usual, narrow, usual, stride=2 if _is_large(spec) else 1, padding=0),
        Extra(usual, narrow, usual, stride=1, padding=0),
    ]


def head_stride(spec: Spec) -> int:
    return 3 if _is_large(spec) else 1


def grid_sides(spec: Spec) -> list[int]:
    """For each of the six feature maps, the number of cells along a side of its head's output."""
    sides = [(spec.sides[0] - 1) // 8 + 1]
    for extra in extras(spec):
        sides.append((sides[-1] + 2 * extra.padding - 3) // extra.stride + 1)
    return [(side - 1) // head_stride(spec) + 1 for side in sides]
