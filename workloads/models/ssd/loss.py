"""SSD's loss in PyTorch. tensorflow_loss.py computes the same.

Of an image's negative boxes, only the hardest count. If two are nearly tied for the last place,
rounding decides between them. That leaves the loss as it is but changes the gradients by several
percent, so two correct frameworks would disagree. The negatives near the cut-off therefore share
the last places in the gradient. `tie_width` is the width of that band, relative to the cut-off.
The value of the loss is MLPerf's at any width.
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from workloads.models import ssd


def hardest_negatives(losses: Tensor, is_negative: Tensor, counts: Tensor, width: float) -> Tensor:
    """For each image, the sum of the `counts` largest losses among its negative boxes."""
    hardness = torch.where(is_negative, losses.detach(), 0)
    ordered = hardness.sort(descending=True).values
    counts, box_count = counts[:, None], losses.shape[1]
    is_chosen = torch.arange(box_count, device=losses.device) < counts
    last_in_and_first_out = torch.cat([counts - 1, counts], 1).clamp(0, box_count - 1)
    cut_off = ordered.gather(1, last_in_and_first_out).mean(1, keepdim=True)
    band = (width * cut_off).clamp(min=ssd.NARROWEST_BAND)
    shares = (0.5 + (hardness - cut_off) / band).clamp(0, 1) * is_negative
    # Any chosen box has a share of a half or more, so the bound holds only if none is chosen.
    shares = shares * counts / shares.sum(1, keepdim=True).clamp(min=0.5)
    # The first term has the value, and the second, which is zero, has the gradient.
    return (ordered * is_chosen + shares * (losses - losses.detach())).sum(1)


def loss(offsets: Tensor, logits: Tensor, batch: Mapping[str, Tensor], tie_width: float) -> Tensor:
    """The mean over images, each divided by its own number of positive boxes."""
    is_negative = batch["labels"] == ssd.BACKGROUND
    positives = (~is_negative).sum(1)
    negatives = torch.minimum(ssd.NEGATIVES_PER_POSITIVE * positives, is_negative.sum(1))
    of_class = functional.cross_entropy(logits, batch["labels"], reduction="none")
    of_place = functional.smooth_l1_loss(offsets, batch["target_offsets"].mT, reduction="none")
    of_positives = torch.where(is_negative, 0, of_class + of_place.sum(1)).sum(1)
    of_negatives = hardest_negatives(of_class, is_negative, negatives, tie_width)
    return ((of_positives + of_negatives) / positives.clamp(min=1)).mean()
