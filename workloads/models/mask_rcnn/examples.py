"""Seeded images of several objects, with boxes such as a trained network would choose in them."""

import numpy as np

from workloads.harness import tensors
from workloads.harness.tensors import Array, Tensors
from workloads.models.mask_rcnn import anchors_by_level, proposal_count
from workloads.models.spec import Spec

# The mean is seven, which is about COCO's.
_FEWEST_OBJECTS, _MOST_OBJECTS = 2, 12
# The range of a box's size, as shares of the image's short side. At 800 it spans the pyramid.
_SIZES = (0.03, 0.8)
_SHARE_NEAR_OBJECTS = 0.3
# How far such a box's edges lie from its object's, as a share of the object's sides.
_EDGE_DEVIATION = 0.12


def _inside(boxes: Array, spec: Spec) -> Array:
    """Fits boxes into the image, on a grid of quarter pixels.

    On that grid areas are exact, so overlaps that are equal come out equal on every device.
    """
    corner, boxes = np.array(spec.sides[::-1]), np.round(4 * boxes) / 4
    starts = boxes[:, :2].clip(0, corner - 2)
    return np.hstack([starts, boxes[:, 2:].clip(starts + 2, corner)])


def _anywhere(spec: Spec, count: int, random: np.random.Generator) -> Array:
    sizes = min(spec.sides) * np.exp(random.uniform(*np.log(_SIZES), (count, 1)))
    extents = sizes * np.exp(random.normal(0, 0.3, (count, 1)) * [1, -1])
    starts = random.random((count, 2)) * (spec.sides[::-1] - extents)
    return _inside(np.hstack([starts, starts + extents]), spec)


def _near(objects: Array, spec: Spec, count: int, random: np.random.Generator) -> Array:
    boxes = random.choice(objects, count)
    extents = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    return _inside(boxes + extents * random.normal(0, _EDGE_DEVIATION, boxes.shape), spec)


def _owners(objects: Array, spec: Spec) -> Array:
    """For each pixel, the number of the object that it shows, from 1. Objects are ellipses."""
    owners = np.zeros(spec.sides, np.uint8)
    y, x = (axis + 0.5 for axis in np.ogrid[: spec.sides[0], : spec.sides[1]])
    for number, (x1, y1, x2, y2) in enumerate(objects, 1):
        across, down = (2 * x - x1 - x2) / (x2 - x1), (2 * y - y1 - y2) / (y2 - y1)
        owners[across**2 + down**2 <= 1] = number
    return owners


def _example(spec: Spec, random: np.random.Generator) -> Tensors:
    count = int(random.integers(_FEWEST_OBJECTS, _MOST_OBJECTS + 1))
    objects = _anywhere(spec, count, random)
    # Small objects lie in front of large ones, so that none is hidden.
    objects = objects[np.argsort(-np.prod(objects[:, 2:] - objects[:, :2], axis=1), kind="stable")]
    owners = _owners(objects, spec)
    colours = random.standard_normal((3, count + 1), np.float32)
    colours[:, 0] = 0
    proposals = proposal_count(spec)
    near = round(_SHARE_NEAR_OBJECTS * proposals)
    boxes = [_near(objects, spec, near, random), _anywhere(spec, proposals - near, random)]
    example = {
        "images": random.standard_normal((3, *spec.sides), np.float32) + colours[:, owners] / 2,
        "uses_given_boxes": np.array(True),
        "proposals": random.permutation(np.vstack(boxes)),
    }
    if not spec.training:
        detections = spec.config["detections"]
        return example | {
            "detections": _near(objects, spec, detections, random),
            "detected_classes": random.integers(1, spec.config["classes"], detections),
        }
    padding = (0, _MOST_OBJECTS - count)
    return example | {
        "objects": np.pad(objects, (padding, (0, 0))),
        "classes": np.pad(random.integers(1, spec.config["classes"], count), padding),
        "owners": owners,
        "anchor_order": random.permutation(sum(anchors_by_level(spec.sides))),
        # The objects themselves are candidates too, after the proposals.
        "region_order": random.permutation(proposals + _MOST_OBJECTS),
    }


def draw(spec: Spec, count: int, random: np.random.Generator) -> Tensors:
    return tensors.stacked([_example(spec, random) for _ in range(count)])
