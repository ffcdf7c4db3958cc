"""Faster layers for the U-Net, which compute the same as those that they are made from."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class ChannelsLastNorm(nn.Module):
    """Instance norm that keeps its input's layout. PyTorch's own first copies it to channels-first.

    PyTorch's group norm and batch norm do keep channels-last, but there they add up a channel in
    one running fp32 sum, which errs by over 0.5% on 8 million voxels. So this sums each slice first.
    """

    def __init__(self, norm: nn.InstanceNorm3d) -> None:
        super().__init__()
        self.weight, self.bias, self.eps = norm.weight, norm.bias, norm.eps

    def forward(self, x: Tensor) -> Tensor:
        voxels = math.prod(x.shape[2:])
        mean = x.sum((3, 4), dtype=torch.float32).sum(2) / voxels
        lengths = torch.linalg.vector_norm(x, dim=(3, 4), dtype=torch.float32)
        variance = lengths.square().sum(2) / voxels - mean.square()
        scale = self.weight * torch.rsqrt(variance + self.eps)
        shift = self.bias - mean * scale
        scale, shift = (values.to(x.dtype)[..., None, None, None] for values in (scale, shift))
        return torch.addcmul(shift, x, scale)


class FoldedJoin(nn.Module):
    """Convolves the upsampled input and the skip apart, so they need not be copied side by side.

    Nothing stands between the upsampling and its half of the convolution, so the two are one
    transposed convolution of 4x4x4, with little more than half their FLOPs. The bias is left out,
    since an instance norm follows.
    """

    def __init__(self, upsample: nn.ConvTranspose3d, convolution: nn.Conv3d) -> None:
        super().__init__()
        of_upsampled, of_skip = convolution.weight.detach().chunk(2, 1)
        # The combined kernel is the convolution's response to what one input voxel is upsampled to.
        combined = functional.conv3d(upsample.weight.detach(), of_upsampled, padding=2)
        self.upsampling_kernel = nn.Parameter(combined)
        self.skip_kernel = nn.Parameter(of_skip.contiguous())

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        joined = functional.conv3d(skip, self.skip_kernel, padding=1)
        joined += functional.conv_transpose3d(x, self.upsampling_kernel, stride=2, padding=1)
        return joined
