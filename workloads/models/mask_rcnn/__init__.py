"""Mask R-CNN (He and others, 2017), with torchvision's layers and conventions.

Top-k and non-maximum suppression (NMS) turn the smallest rounding error into other boxes, so two
right contenders would go on to compute different things. Every pass therefore chooses its own
boxes, and then puts the fixture's in their place. An input says whether to do so, which keeps any
compiler from dropping the choice, and makes the heads wait for it as they do in real use.

Matching and sampling need no such help, since they use only float64 boxes and the fixture's random
orders. A box is x1, y1, x2, y2 in pixels, and a list of boxes is padded at its end with zeros.
"""

import math
from collections.abc import Sequence

from workloads.models.spec import Spec

# The pyramid's levels. The last serves only the proposal network.
STRIDES = (4, 8, 16, 32, 64)
# The heights over the widths of the anchors at each place.
ANCHOR_RATIOS = (0.5, 1.0, 2.0)


def level_sides(sides: Sequence[int]) -> list[tuple[int, int]]:
    """The height and the width of each level of the pyramid."""
    return [(math.ceil(sides[0] / stride), math.ceil(sides[1] / stride)) for stride in STRIDES]


def anchors_by_level(sides: Sequence[int]) -> list[int]:
    return [len(ANCHOR_RATIOS) * height * width for height, width in level_sides(sides)]


def proposal_count(spec: Spec) -> int:
    return int(spec.config["proposals"]["training" if spec.training else "inference"])
