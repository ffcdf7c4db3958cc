"""SSD on ResNet-34 in PyTorch."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from workloads.models import ssd
from workloads.models.spec import Spec
from workloads.models.ssd import layers, loss
from workloads.pytorch.network import Network

# Scales the seeded gain of each block's last norm. With every gain near 1, a ResNet amplifies
# rounding so much that bf16's error is as large as a fault's.
_LAST_GAIN = 0.25
# Makes up for what centring takes from the size of the outputs, so that the last maps still count.
_EXTRA_SCALE = 1.2
# Small first predictions let training start at the full learning rate, without a warm-up.
_HEAD_SCALE = 0.5


class Ssd(Network):
    """Both outputs have the axes image, coordinate or class, and default box."""

    inputs = ("images",)
    outputs = ("offsets", "logits")
    faulty_layer = "blocks.0.second.norm"

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self._classes, self._tie_width = spec.config["classes"], spec.config["tie_width"]
        blocks, extras = ssd.blocks(spec), ssd.extras(spec)
        self.stem = layers.ConvNorm(3, spec.config["width"], 7, 2, relu=True)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.blocks = nn.Sequential(*(layers.BasicBlock(*block) for block in blocks))
        self.extras = nn.ModuleList(map(layers.extra_block, extras))
        self.heads = nn.ModuleList(
            layers.Head(source.outputs, boxes, self._classes, ssd.head_stride(spec))
            for source, boxes in zip([blocks[-1], *extras], ssd.BOXES_PER_CELL, strict=True)
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = [self.blocks(self.pool(self.stem(images)))]
        for extra in self.extras:
            maps.append(extra(maps[-1]))
        offsets, logits = [], []
        for head, features in zip(self.heads, maps, strict=True):
            # A head's channels run by coordinate or class first, and by box second.
            map_offsets, map_logits = head(features)
            offsets.append(map_offsets.reshape(images.shape[0], ssd.OFFSETS, -1))
            logits.append(map_logits.reshape(images.shape[0], self._classes, -1))
        return torch.cat(offsets, 2), torch.cat(logits, 2)

    def loss(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> Tensor:
        offsets, logits = outputs
        return loss.loss(offsets, logits, batch, self._tie_width)

    def adjust_seeded_weights(self) -> None:
        for block in self.blocks:
            block.second.norm.weight *= _LAST_GAIN
        # No norm follows these kernels. Centring them keeps the mean of their positive inputs out
        # of the outputs, where it would be the same for every image.
        for layer, scale in ((self.extras, _EXTRA_SCALE), (self.heads, _HEAD_SCALE)):
            for kernel in (weight for weight in layer.parameters() if weight.dim() > 1):
                kernel -= kernel.double().mean(1, keepdim=True).float()
                kernel *= scale

    def rewrite(self) -> None:
        self.heads = nn.ModuleList(map(layers.MergedHead, self.heads))
        if self.training:
            return
        for name, module in list(self.named_modules()):
            if isinstance(module, layers.ConvNorm):
                self.set_submodule(name, module.folded())


build = Ssd
