"""The five terms of the loss. Each is a mean over the whole batch's samples, as in torchvision."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.models.detection._utils import BoxCoder
from torchvision.ops import roi_align

from workloads.models.mask_rcnn.selection import ANCHOR_CODER, IGNORED, REGION_CODER, picked

_SMOOTH_L1_BETA = 1 / 9


class Predictions(NamedTuple):
    """What a pass gives in training. The first axis is the image, and the second its sample."""

    class_logits: Tensor
    region_offsets: Tensor
    # Only for the first regions, which hold all positives, and only of the true class.
    mask_logits: Tensor
    regions: Tensor
    region_matches: Tensor
    objectness: Tensor
    anchor_offsets: Tensor
    anchors: Tensor
    anchor_matches: Tensor


def matched_classes(classes: Tensor, matches: Tensor) -> Tensor:
    """The class of each box's object, or 0 if it has none."""
    return picked(classes, matches.clamp(min=0)) * (matches >= 0)


def _mean(losses: Tensor, counted: Tensor) -> Tensor:
    return (losses * counted).sum() / counted.sum().clamp(min=1)


def _box_loss(
    offsets: Tensor, boxes: Tensor, matches: Tensor, objects: Tensor, coder: BoxCoder
) -> Tensor:
    """It sums over the positives, but divides by the size of the whole sample."""
    matched = picked(objects, matches.clamp(min=0))
    targets = coder.encode_single(matched.flatten(0, 1), boxes.flatten(0, 1)).view_as(offsets)
    is_positive = matches >= 0
    # The target of padding is not finite.
    targets = torch.where(is_positive[..., None], targets, 0).to(offsets.dtype)
    losses = functional.smooth_l1_loss(offsets, targets, reduction="none", beta=_SMOOTH_L1_BETA)
    return _mean(losses.sum(-1) * is_positive, matches != IGNORED)


def _mask_loss(logits: Tensor, regions: Tensor, matches: Tensor, masks: Tensor) -> Tensor:
    batch, count, side, _ = logits.shape
    regions, matches = regions[:, :count], matches[:, :count]
    first_masks = masks.shape[1] * torch.arange(batch, device=masks.device)[:, None]
    numbered = torch.cat([(first_masks + matches.clamp(min=0))[..., None], regions], dim=-1)
    targets = roi_align(
        masks.flatten(0, 1)[:, None].to(logits.dtype), numbered.flatten(0, 1).to(logits.dtype), side
    )
    losses = functional.binary_cross_entropy_with_logits(
        logits, targets.view_as(logits), reduction="none"
    )
    return _mean(losses.mean((2, 3)), matches >= 0)


def terms(
    given: Predictions, objects: Tensor, classes: Tensor, owners: Tensor
) -> dict[str, Tensor]:
    """The losses, by the names that torchvision gives them."""
    is_object = (given.anchor_matches >= 0).to(given.objectness.dtype)
    objectness = functional.binary_cross_entropy_with_logits(
        given.objectness, is_object, reduction="none"
    )
    matches = given.region_matches
    labels = matched_classes(classes, matches)
    classifier = functional.cross_entropy(
        given.class_logits.flatten(0, 1), labels.flatten(), reduction="none"
    )
    by_class = given.region_offsets.unflatten(-1, (-1, 4))
    offsets = by_class.take_along_dim(labels[..., None, None], dim=2).squeeze(2)
    numbers = torch.arange(1, objects.shape[1] + 1, dtype=owners.dtype, device=owners.device)
    masks = owners[:, None] == numbers[:, None, None]
    return {
        "loss_objectness": _mean(objectness, given.anchor_matches != IGNORED),
        "loss_rpn_box_reg": _box_loss(
            given.anchor_offsets, given.anchors, given.anchor_matches, objects, ANCHOR_CODER
        ),
        "loss_classifier": _mean(classifier.view_as(labels), matches != IGNORED),
        "loss_box_reg": _box_loss(offsets, given.regions, matches, objects, REGION_CODER),
        "loss_mask": _mask_loss(given.mask_logits, given.regions, matches, masks),
    }
