"""Inception-v3 without its auxiliary classifier, with weights under torchvision's names."""

from typing import Any

from workloads.models.blueprint import Blueprint, Sizes
from workloads.models.convnet import IMAGES, ConvNet
from workloads.models.layers import Pair

# The mean of the batch norms' seeded biases. In a network without shortcuts, seeded weights amplify
# rounding errors unless most ReLUs are active.
_SHIFT = 1.0
_SQUARE, _ACROSS, _DOWN = (3, 3), (1, 7), (7, 1)


class _Block:
    def __init__(self, net: ConvNet, prefix: str) -> None:
        self.net, self.prefix = net, prefix

    def conv(self, name: str, x: str, outputs: int, kernel: Pair = (1, 1), **options: Any) -> str:
        names = f"{self.prefix}{name}.conv", f"{self.prefix}{name}.bn"
        return self.net.conv(names, (x,), outputs, kernel, shift=_SHIFT, **options)

    def chain(self, name: str, x: str, *steps: tuple[int, Pair]) -> str:
        for number, (outputs, kernel) in enumerate(steps, 1):
            x = self.conv(f"{name}_{number}", x, outputs, kernel)
        return x

    def halving(self, name: str, x: str, outputs: int) -> str:
        return self.conv(name, x, outputs, _SQUARE, stride=2, padded=False)

    def forked(self, name: str, x: str) -> list[str]:
        return [self.conv(f"{name}a", x, 384, (1, 3)), self.conv(f"{name}b", x, 384, (3, 1))]

    def averaged(self, x: str, outputs: int) -> str:
        return self.conv("branch_pool", self.net.pool(f"{self.prefix}pool", x, 1, 1, True), outputs)

    def maximum(self, x: str) -> str:
        return self.net.pool(f"{self.prefix}pool", x, 2, 0)


def _branches(block: _Block, name: str, x: str) -> list[str]:
    conv, chain, one = block.conv, block.chain, (1, 1)
    if name.startswith("5"):
        return [
            conv("branch1x1", x, 64),
            chain("branch5x5", x, (48, one), (64, (5, 5))),
            chain("branch3x3dbl", x, (64, one), (96, _SQUARE), (96, _SQUARE)),
            block.averaged(x, 32 if name == "5b" else 64),
        ]
    if name == "6a":
        return [
            block.halving("branch3x3", x, 384),
            block.halving("branch3x3dbl_3", chain("branch3x3dbl", x, (64, one), (96, _SQUARE)), 96),
            block.maximum(x),
        ]
    if name.startswith("6"):
        n = {"6b": 128, "6e": 192}.get(name, 160)
        twice = (n, one), (n, _DOWN), (n, _ACROSS), (n, _DOWN), (192, _ACROSS)
        return [
            conv("branch1x1", x, 192),
            chain("branch7x7", x, (n, one), (n, _ACROSS), (192, _DOWN)),
            chain("branch7x7dbl", x, *twice),
            block.averaged(x, 192),
        ]
    if name == "7a":
        long = (192, one), (192, _ACROSS), (192, _DOWN)
        return [
            block.halving("branch3x3_2", conv("branch3x3_1", x, 192), 320),
            block.halving("branch7x7x3_4", chain("branch7x7x3", x, *long), 192),
            block.maximum(x),
        ]
    return [
        conv("branch1x1", x, 320),
        *block.forked("branch3x3_2", conv("branch3x3_1", x, 384)),
        *block.forked("branch3x3dbl_3", chain("branch3x3dbl", x, (448, one), (384, _SQUARE))),
        block.averaged(x, 192),
    ]


def blueprint(config: dict[str, Any], sizes: Sizes) -> Blueprint:
    net = ConvNet(sizes.image_size, 1e-3)
    stem = _Block(net, "Conv2d_")
    x = stem.conv("2a_3x3", stem.halving("1a_3x3", IMAGES, 32), 32, _SQUARE, padded=False)
    x = net.pool("maxpool1", stem.conv("2b_3x3", x, 64, _SQUARE), 2, 0)
    x = stem.conv("4a_3x3", stem.conv("3b_1x1", x, 80), 192, _SQUARE, padded=False)
    x = net.pool("maxpool2", x, 2, 0)
    for name in config["blocks"]:
        x = net.concat(f"Mixed_{name}", *_branches(_Block(net, f"Mixed_{name}."), name, x))
    net.blueprint.fault = "Mixed_5b.branch5x5_2.conv"
    dropout = 0.5 if sizes.training else 0.0
    return net.classified(x, sizes.classes or config["classes"], dropout)


def canonical_name(name: str) -> str | None:
    return None if name.startswith("AuxLogits.") else name
