"""The steps that choose boxes: proposing, matching, sampling and detecting.

torchvision's code for them has shapes that depend on values. Each is wrapped in an operator whose
results have fixed shapes, so that the network around it can be traced, compiled and quantised.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.models.detection._utils import BoxCoder, Matcher
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.ops import box_iou

from workloads.models.mask_rcnn import ANCHOR_RATIOS, STRIDES, anchors_by_level, level_sides

# A match is the index of an object, or else one of these.
BACKGROUND, IGNORED = Matcher.BELOW_LOW_THRESHOLD, Matcher.BETWEEN_THRESHOLDS
ANCHOR_CODER, REGION_CODER = BoxCoder((1.0, 1.0, 1.0, 1.0)), BoxCoder((10.0, 10.0, 5.0, 5.0))
# The IoU from which a box is positive, and that below which it is background.
ANCHOR_IOUS, REGION_IOUS = (0.7, 0.3), (0.5, 0.5)
# The largest share of a sample that may be positive.
POSITIVE_ANCHORS, POSITIVE_REGIONS = 0.5, 0.25
# These operators wait for the GPU, so Inductor must leave them out of its CUDA graphs.
_TAGS = (torch.Tag.cudagraph_unsafe,)


def at_least_fp32(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def has_area(boxes: Tensor) -> Tensor:
    """Tells boxes from padding."""
    return boxes[..., 2] > boxes[..., 0]


def picked(values: Tensor, indices: Tensor) -> Tensor:
    """For each image, the entries of `values` that its row of `indices` names."""
    return values[torch.arange(values.shape[0], device=values.device)[:, None], indices]


def _padded(by_image: Sequence[Tensor], count: int) -> Tensor:
    return torch.stack(
        [
            functional.pad(rows, (0, 0) * (rows.dim() - 1) + (0, count - len(rows)))
            for rows in by_image
        ]
    )


def all_anchors(sides: Sequence[int]) -> Tensor:
    """An image's anchors in float64, by level, then row, column and ratio."""
    generator = AnchorGenerator([(8 * s,) for s in STRIDES], [ANCHOR_RATIOS] * len(STRIDES))
    maps = [torch.empty(0, *level, dtype=torch.float64) for level in level_sides(sides)]
    return generator(ImageList(torch.empty(0, *sides), [tuple(sides)]), maps)[0]


@torch.library.custom_op("fairlap::propose", mutates_args=(), tags=_TAGS)
def propose(
    objectness: Tensor, offsets: Tensor, anchors: Tensor, sides: Sequence[int], count: int
) -> Tensor:
    """Takes the best `count` boxes of each level, and of those the best `count` after NMS."""
    limits = {"training": count, "testing": count}
    network = RegionProposalNetwork(
        None, None, *ANCHOR_IOUS, 0, POSITIVE_ANCHORS, limits, limits, nms_thresh=0.7
    )
    batch = len(objectness)
    boxes = ANCHOR_CODER.decode(at_least_fp32(offsets), [anchors] * batch).view(batch, -1, 4)
    kept, _ = network.filter_proposals(
        boxes, at_least_fp32(objectness), [sides] * batch, anchors_by_level(sides)
    )
    return _padded(kept, count).double()


@propose.register_fake
def _(
    objectness: Tensor, offsets: Tensor, anchors: Tensor, sides: Sequence[int], count: int
) -> Tensor:
    return anchors.new_empty((objectness.shape[0], count, 4))


@torch.library.custom_op("fairlap::detect", mutates_args=(), tags=_TAGS)
def detect(
    logits: Tensor, offsets: Tensor, proposals: Tensor, sides: Sequence[int], count: int
) -> tuple[Tensor, Tensor]:
    """The boxes and the classes of the best `count` detections, after NMS within each class."""
    heads = RoIHeads(
        *(None, None, None, *REGION_IOUS, 0, POSITIVE_REGIONS, REGION_CODER.weights),
        score_thresh=0.05,
        nms_thresh=0.5,
        detections_per_img=count,
    )
    # Padding decodes to empty boxes, which are dropped.
    boxes, _, classes = heads.postprocess_detections(
        at_least_fp32(logits).flatten(0, 1),
        at_least_fp32(offsets).flatten(0, 1),
        list(proposals),
        [sides] * len(proposals),
    )
    return _padded(boxes, count).double(), _padded(classes, count)


@detect.register_fake
def _(
    logits: Tensor, offsets: Tensor, proposals: Tensor, sides: Sequence[int], count: int
) -> tuple[Tensor, Tensor]:
    shape = (proposals.shape[0], count)
    return proposals.new_empty((*shape, 4)), proposals.new_empty(shape, dtype=torch.int64)


@torch.library.custom_op("fairlap::match", mutates_args=(), tags=_TAGS)
def match(boxes: Tensor, objects: Tensor, ious: Sequence[float], keeps_best: bool) -> Tensor:
    """Each box's match. With `keeps_best`, an object's best boxes are positive at any IoU."""
    matcher = Matcher(*ious, allow_low_quality_matches=keeps_best)
    matches = [
        matcher(box_iou(padded[has_area(padded)], candidates))
        for padded, candidates in zip(objects, boxes, strict=True)
    ]
    return torch.stack(matches).masked_fill_(~has_area(boxes), IGNORED)


@match.register_fake
def _(boxes: Tensor, objects: Tensor, ious: Sequence[float], keeps_best: bool) -> Tensor:
    return boxes.new_empty(boxes.shape[:2], dtype=torch.int64)


def sample(matches: Tensor, order: Tensor, count: int, share: float) -> tuple[Tensor, Tensor]:
    """The indices and the matches of `count` boxes of each image, with the positives first.

    It takes the positives that come first in the random `order`, up to their `share`, and fills up
    with background in the same way. If there is too little of that, the rest is IGNORED.
    """
    matches = matches.gather(1, order)
    positive, background = matches >= 0, matches == BACKGROUND
    positive = positive & (positive.cumsum(1) <= int(count * share))
    background = background & (background.cumsum(1) <= count - positive.sum(1, keepdim=True))
    ranks, places = (2 * positive + background).topk(count)
    return order.gather(1, places), matches.gather(1, places).masked_fill(ranks == 0, IGNORED)
