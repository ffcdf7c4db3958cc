"""nnU-Net's 3D U-Net, from ordinary layers."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from workloads.models.spec import Spec
from workloads.models.unet.rewrites import ChannelsLastNorm, FoldedJoin
from workloads.pytorch.network import Network


def _convolution(channels: int, width: int, stride: int = 1) -> nn.Conv3d:
    return nn.Conv3d(channels, width, 3, stride, padding=1)


def _rest_of_stage(width: int) -> list[nn.Module]:
    """The layers that follow a stage's first convolution."""
    return [
        nn.InstanceNorm3d(width, affine=True),
        nn.LeakyReLU(inplace=True),
        _convolution(width, width),
        nn.InstanceNorm3d(width, affine=True),
        nn.LeakyReLU(inplace=True),
    ]


class Join(nn.Module):
    """Opens a stage of the decoder: doubles the sides, appends the skip's channels and convolves.

    It is a module of its own so that its tensors, which are the largest, are freed when it returns.
    """

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.upsample = nn.ConvTranspose3d(channels, width, 2, 2, bias=False)
        self.convolution = _convolution(2 * width, width)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.convolution(torch.cat([self.upsample(x), skip], 1))


class UNet(Network):
    inputs = ("volumes",)
    outputs = ("logits",)

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        widths = spec.config["widths"]
        self.encoder = nn.ModuleList(
            nn.Sequential(_convolution(channels, width, 2 if level else 1), *_rest_of_stage(width))
            for level, (channels, width) in enumerate(
                pairwise([spec.config["modalities"], *widths])
            )
        )
        upwards = list(pairwise(reversed(widths)))
        self.joins = nn.ModuleList(Join(channels, width) for channels, width in upwards)
        self.decoder = nn.ModuleList(nn.Sequential(*_rest_of_stage(width)) for _, width in upwards)
        self.head = nn.Conv3d(widths[0], spec.config["classes"], 1, bias=False)
        self.faulty_layer = f"joins.{len(upwards) - 1}.upsample"

    def forward(self, volumes: Tensor) -> tuple[Tensor]:
        x, skips = self.encoder[0](volumes), []
        for stage in list(self.encoder)[1:]:
            skips.append(x)
            x = stage(x)
        for join, stage in zip(self.joins, self.decoder, strict=True):
            x = stage(join(x, skips.pop()))
        return (self.head(x),)

    def rewrite(self) -> None:
        self.joins = nn.ModuleList(FoldedJoin(j.upsample, j.convolution) for j in self.joins)
        for stage in (*self.encoder, *self.decoder):
            for index, layer in enumerate(list(stage)):
                if isinstance(layer, nn.InstanceNorm3d):
                    stage[index] = ChannelsLastNorm(layer)
                elif isinstance(layer, nn.Conv3d):
                    # The norm that follows subtracts each channel's mean, and with it the bias.
                    layer.bias = None


def build(spec: Spec) -> Network:
    return UNet(spec)
