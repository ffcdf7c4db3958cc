"""The default boxes, and the targets that an image's objects give them.

A box is a row of four values, in units of the image's side: its centre's x and y, its width and
its height.
"""

import math

import numpy as np

from workloads.harness.tensors import Array
from workloads.models import ssd
from workloads.models.spec import Spec

_PUBLISHED_SIDE = 300
# Both are in pixels of an image of the published side. Each map needs the next one's scale too.
_SCALES = (21, 45, 99, 153, 207, 261, 315)
_STEPS = (8, 16, 32, 64, 100, 300)
_POSITIVE_ABOVE_IOU = 0.5
_CENTRE_UNIT, _LOG_SIZE_UNIT = 0.1, 0.2


def _shapes(level: int) -> list[tuple[float, float]]:
    """The width and height of each box in a cell of this feature map."""
    scale, next_scale = (pixels / _PUBLISHED_SIDE for pixels in _SCALES[level : level + 2])
    between = math.sqrt(scale * next_scale)
    shapes = [(scale, scale), (between, between)]
    for ratio in (2, 3):
        long, short = scale * math.sqrt(ratio), scale / math.sqrt(ratio)
        shapes += [(long, short), (short, long)]
    return shapes[: ssd.BOXES_PER_CELL[level]]


def default_boxes(spec: Spec) -> Array:
    """In the order of the network's outputs: by feature map, then by shape, row and column.

    At any size but the published one, a map's cells are spread evenly over the image.
    """
    boxes: list[tuple[float, ...]] = []
    for level, side in enumerate(ssd.grid_sides(spec)):
        step = _STEPS[level] / _PUBLISHED_SIDE if spec.sides[0] == _PUBLISHED_SIDE else 1 / side
        centres = [(cell + 0.5) * step for cell in range(side)]
        boxes += [(x, y, *shape) for shape in _shapes(level) for y in centres for x in centres]
    return np.clip(np.array(boxes), 0, 1)


def _intersection_over_union(objects: Array, defaults: Array) -> Array:
    """Has a row for each object and a column for each default box."""
    centres, sizes = objects[:, None, :2], objects[:, None, 2:]
    # Written in this way, the overlaps of all boxes that lie within an object are exactly equal.
    reach = (sizes + defaults[:, 2:]) / 2 - np.abs(centres - defaults[:, :2])
    shared = np.clip(reach, 0, np.minimum(sizes, defaults[:, 2:])).prod(-1)
    return np.asarray(shared / (sizes.prod(-1) + defaults[:, 2:].prod(-1) - shared))


def targets(objects: Array, classes: Array, defaults: Array) -> tuple[Array, Array]:
    """Each default box's class, and its offsets to its object, which are zero for the background.

    A box is positive if it overlaps an object enough, or if no box overlaps that object more.
    """
    overlaps = _intersection_over_union(objects, defaults)
    matches, is_positive = overlaps.argmax(0), overlaps.max(0) > _POSITIVE_ABOVE_IOU
    best_boxes = overlaps.argmax(1)
    matches[best_boxes], is_positive[best_boxes] = np.arange(len(objects)), True
    matched = objects[matches]
    shifts = (matched[:, :2] - defaults[:, :2]) / defaults[:, 2:] / _CENTRE_UNIT
    log_ratios = np.log(matched[:, 2:] / defaults[:, 2:]) / _LOG_SIZE_UNIT
    offsets = np.where(is_positive[:, None], np.hstack([shifts, log_ratios]), 0)
    return np.where(is_positive, classes[matches], ssd.BACKGROUND), offsets.astype(np.float32)
