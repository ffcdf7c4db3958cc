"""RoIAlign over the pyramid: by torchvision's kernel, and as a lookup in a table of pixels."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import roi_align
from torchvision.ops.poolers import LevelMapper

from workloads.models.mask_rcnn import STRIDES, level_sides
from workloads.models.mask_rcnn.selection import at_least_fp32

# A bin is the mean of this many points along each axis.
_POINTS = 2
# Regions are pooled from the levels of strides 2**2 to 2**5.
_LEVEL_MAPPER = LevelMapper(2, 5)


def _levels(regions: Tensor) -> Tensor:
    return _LEVEL_MAPPER([regions.flatten(0, 1)]).view(regions.shape[:2])


class LevelPooler(nn.Module):
    """Does what torchvision's MultiScaleRoIAlign does, but chooses the levels in float64."""

    def prepared(self, maps: list[Tensor]) -> list[Tensor]:
        """The pyramid in the form that `forward` takes."""
        return maps

    # The shapes depend on the regions, so compiled code would have to be compiled again and again.
    @torch.compiler.disable
    def forward(self, maps: list[Tensor], regions: Tensor, side: int) -> Tensor:
        """`regions` has a row of boxes for each image. The result has them all on one axis."""
        levels, (batch, count, _) = _levels(regions).flatten(), regions.shape
        images = torch.arange(batch, device=regions.device).repeat_interleave(count)
        numbered = torch.cat([images[:, None], regions.flatten(0, 1)], dim=1)
        pooled = maps[0].new_empty((batch * count, maps[0].shape[1], side, side))
        for level, stride in enumerate(STRIDES[:-1]):
            (chosen,) = torch.where(levels == level)
            # The kernel takes the boxes in the type of the map, and 16 bits are too few for them.
            features = at_least_fp32(maps[level])
            boxes = numbered[chosen].to(features.dtype)
            pooled[chosen] = roi_align(features, boxes, side, 1 / stride, _POINTS).to(pooled.dtype)
        return pooled


def _taps(start: Tensor, end: Tensor, length: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Along one axis, the pixels that each of a region's bins reads, and their weights."""
    steps = torch.arange(side * _POINTS, dtype=start.dtype, device=start.device) + 0.5
    points = start + (end - start).clamp(min=1) * steps / (side * _POINTS)
    # As in torchvision, a point up to one pixel outside reads the edge, and any other reads zero.
    share = ((points >= -1) & (points <= length)).to(points.dtype) / _POINTS
    points = points.clamp(min=0).minimum(length - 1)
    below = points.floor()
    pixels = torch.stack([below, (below + 1).minimum(length - 1)], dim=-1).long()
    weights = torch.stack([below + 1 - points, points - below], dim=-1) * share[..., None]
    by_bin = (*start.shape[:2], side, 2 * _POINTS)
    return pixels.view(by_bin), weights.view(by_bin)


class TablePooler(nn.Module):
    """Reads the pyramid as one table, with a row for each pixel of each level of each image.

    A bin is then a weighted sum of 16 rows, which is what `embedding_bag` computes. Unlike
    torchvision's kernel, that reads channels-last maps, uses every core of a CPU, and serves all
    levels in one call without waiting for a GPU.
    """

    def __init__(self, sides: Sequence[int]) -> None:
        super().__init__()
        heights, widths = zip(*level_sides(sides), strict=True)
        *starts, self._pixels = 0, *itertools.accumulate(h * w for h, w in level_sides(sides))
        # A column for each level. Its first row counts from the start of its image.
        layout = torch.tensor([starts, heights, widths, STRIDES])
        self.register_buffer("layout", layout, persistent=False)

    def prepared(self, maps: list[Tensor]) -> Tensor:
        table = torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], dim=1)
        # A pixel's gradient sums hundreds of terms, which 16 bits would not bear.
        return at_least_fp32(table) if table.requires_grad else table

    def _summed(self, table: Tensor, rows: Tensor, weights: Tensor, terms: int) -> Tensor:
        """Weighted sums of `terms` rows each. The first axis of `rows` is the image."""
        first_rows = self._pixels * torch.arange(table.shape[0], device=table.device)
        return functional.embedding_bag(
            (rows.flatten(1) + first_rows[:, None]).reshape(-1, terms),
            table.flatten(0, 1),
            mode="sum",
            per_sample_weights=weights.to(table.dtype).reshape(-1, terms),
        )

    def forward(self, table: Tensor, regions: Tensor, side: int) -> Tensor:
        start, height, width, stride = self.layout[:, _levels(regions), None].unbind()
        x1, y1, x2, y2 = (regions / stride).split(1, dim=-1)
        (y, y_weights), (x, x_weights) = _taps(y1, y2, height, side), _taps(x1, x2, width, side)
        line_starts = start[..., None] + y * width[..., None]
        # The axes are image, region, the bin's row and column, and the tap's row and column.
        rows = line_starts[:, :, :, None, :, None] + x[:, :, None, :, None, :]
        weights = y_weights[:, :, :, None, :, None] * x_weights[:, :, None, :, None, :]
        bins = self._summed(table, rows, weights, (2 * _POINTS) ** 2)
        return bins.view(-1, side, side, table.shape[-1]).permute(0, 3, 1, 2)

    def windows(self, table: Tensor, pixels: Tensor) -> Tensor:
        """The 3x3 window around each of an image's `pixels`, with zeros beyond a level's edge."""
        levels = (pixels[..., None] >= self.layout[0]).sum(-1) - 1
        start, height, width, _ = self.layout[:, levels, None, None].unbind()
        steps = torch.arange(-1, 2, device=table.device)
        within = pixels[..., None, None] - start
        y, x = within // width + steps[:, None], within % width + steps
        is_inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        values = self._summed(table, (start + y * width + x) * is_inside, is_inside, 1)
        return values.view(-1, 3, 3, table.shape[-1]).permute(0, 3, 1, 2)
