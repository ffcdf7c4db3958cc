"""ResNet-50 v1.5 as data: its convolutions, and weights under torchvision's names."""

import re
from dataclasses import dataclass

import numpy as np

from workloads.harness.tensors import Array, Tensors
from workloads.models.taps import live_taps

EPSILON = 1e-5
FEATURES = 2048
STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))
NORM_PARTS = ("weight", "bias", "running_mean", "running_var")

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Conv:
    """A convolution, padded by half its kernel on every side, and the batch norm behind it."""

    name: str
    norm: str
    inputs: int
    outputs: int
    kernel: int
    stride: int = 1


@dataclass(frozen=True)
class Block:
    reduce: Conv
    spatial: Conv
    expand: Conv
    projection: Conv | None


def _blocks() -> list[Block]:
    blocks, channels = [], 64
    for stage, (width, count) in enumerate(STAGES, 1):
        for index in range(count):
            at = f"layer{stage}.{index}"
            stride = 2 if stage > 1 and index == 0 else 1
            shortcut = f"{at}.downsample"
            projection = Conv(f"{shortcut}.0", f"{shortcut}.1", channels, 4 * width, 1, stride)
            blocks.append(
                Block(
                    Conv(f"{at}.conv1", f"{at}.bn1", channels, width, 1),
                    Conv(f"{at}.conv2", f"{at}.bn2", width, width, 3, stride),
                    Conv(f"{at}.conv3", f"{at}.bn3", width, 4 * width, 1),
                    projection if index == 0 else None,
                )
            )
            channels = 4 * width
    return blocks


STEM = Conv("conv1", "bn1", 3, 64, 7, 2)
BLOCKS = _blocks()
CONVS = [STEM] + [c for b in BLOCKS for c in (b.reduce, b.spatial, b.expand, b.projection) if c]


def shapes(classes: int) -> Shapes:
    expected: Shapes = {}
    for conv in CONVS:
        expected[f"{conv.name}.weight"] = (conv.outputs, conv.inputs, conv.kernel, conv.kernel)
        expected |= {f"{conv.norm}.{part}": (conv.outputs,) for part in NORM_PARTS}
    return expected | {"fc.weight": (classes, FEATURES), "fc.bias": (classes,)}


def expected_shapes(found: Shapes) -> Shapes:
    """What a file must hold, given the number of classes that its own classifier has."""
    return shapes((found.get("fc.weight") or (1000,))[0])


def canonical_name(name: str) -> str | None:
    """Our name for a tensor saved by torchvision, timm or transformers; None for one not needed."""
    name = re.sub(r"^(module\.|model\.|_orig_mod\.|resnet\.)+", "", name)
    if name.endswith("num_batches_tracked"):
        return None
    name = re.sub(r"^encoder\.stages\.(\d)\.layers\.", lambda m: f"layer{int(m[1]) + 1}.", name)
    name = re.sub(r"^embedder\.embedder\.", "layer.0.", name)
    name = re.sub(r"layer\.(\d)\.convolution", lambda m: f"conv{int(m[1]) + 1}", name)
    name = re.sub(r"layer\.(\d)\.normalization", lambda m: f"bn{int(m[1]) + 1}", name)
    name = name.replace("shortcut.convolution", "downsample.0")
    name = name.replace("shortcut.normalization", "downsample.1")
    return name.replace("classifier.1", "fc")


def _input_sides(side: int) -> dict[Conv, int]:
    sides, side = {STEM: side}, (side + 3) // 4
    for block in BLOCKS:
        sides |= {conv: side for conv in (block.reduce, block.spatial, block.projection) if conv}
        side = sides[block.expand] = (side - 1) // block.spatial.stride + 1
    return sides


def trimmed(conv: Conv, kernel: Array, image_size: int) -> tuple[Array, int]:
    """The kernel without the taps that meet nothing but padding, and the padding that is left."""
    padding = conv.kernel // 2
    taps = live_taps(_input_sides(image_size)[conv], conv.kernel, conv.stride, padding, padding)
    return (np.ascontiguousarray(kernel[..., taps, taps]), 0) if taps else (kernel, padding)


def folded(weights: Tensors, conv: Conv) -> tuple[Array, Array]:
    """The kernel and bias of one convolution that does the batch norm's work too."""
    gain, shift, mean, variance = (
        weights[f"{conv.norm}.{part}"].astype(np.float64) for part in NORM_PARTS
    )
    scale = gain / np.sqrt(variance + EPSILON)
    kernel = weights[f"{conv.name}.weight"] * scale[:, None, None, None]
    return kernel.astype(np.float32), (shift - mean * scale).astype(np.float32)
