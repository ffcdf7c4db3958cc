"""SSD's layers in PyTorch, and the faster forms that the tuned paths put in their place."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from workloads.models import ssd
from workloads.pytorch.layers import Unit


class ConvNorm(nn.Module):
    """A convolution, its batch norm, an optional shortcut and an optional ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, relu: bool) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm, self.relu = nn.BatchNorm2d(outputs), relu

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        x = self.norm(self.convolution(x))
        if shortcut is not None:
            x += shortcut
        return x.relu_() if self.relu else x

    def folded(self) -> Unit:
        """The same layer for inference, with the norm folded into the convolution."""
        return Unit(fuse_conv_bn_eval(self.convolution, self.norm), self.relu)


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = ConvNorm(inputs, outputs, 3, stride, relu=True)
        self.second = ConvNorm(outputs, outputs, 3, 1, relu=True)
        self.shortcut: nn.Module = nn.Identity()
        if inputs != outputs:
            self.shortcut = ConvNorm(inputs, outputs, 1, stride, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x), self.shortcut(x))


def extra_block(extra: ssd.Extra) -> nn.Module:
    return nn.Sequential(
        Unit(nn.Conv2d(extra.inputs, extra.middle, 1), relu=True),
        Unit(nn.Conv2d(extra.middle, extra.outputs, 3, extra.stride, extra.padding), relu=True),
    )


class Head(nn.Module):
    """Predicts the offsets and the logits of one feature map's boxes."""

    def __init__(self, inputs: int, boxes: int, classes: int, stride: int) -> None:
        super().__init__()
        self.offsets = nn.Conv2d(inputs, ssd.OFFSETS * boxes, 3, stride, 1)
        self.logits = nn.Conv2d(inputs, classes * boxes, 3, stride, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.offsets(x), self.logits(x)


class MergedHead(nn.Module):
    """A head as one convolution, since the offsets have too few channels to fill a kernel."""

    def __init__(self, head: Head) -> None:
        super().__init__()
        self._stride = head.offsets.stride
        widths = head.offsets.out_channels, head.logits.out_channels
        self._widths = [*widths, -sum(widths) % ssd.CHANNEL_MULTIPLE]
        # Training keeps the parameters under their own names, and so joins them in every step.
        if head.training:
            self.offsets, self.logits = head.offsets, head.logits
        else:
            self.weight, self.bias = map(nn.Parameter, self._joined(head))
        self.train(head.training)

    def _joined(self, head: nn.Module) -> list[Tensor]:
        offsets, logits, spare = head.offsets, head.logits, self._widths[-1]
        return [
            functional.pad(torch.cat([offsets.weight, logits.weight]), (0,) * 7 + (spare,)),
            functional.pad(torch.cat([offsets.bias, logits.bias]), (0, spare)),
        ]

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        weight, bias = self._joined(self) if self.training else (self.weight, self.bias)
        merged = functional.conv2d(x, weight, bias, self._stride, 1)
        offsets, logits, _ = merged.split(self._widths, 1)
        return offsets, logits
