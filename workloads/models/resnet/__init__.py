"""ResNet v1.5 and ResNeXt, with weights under torchvision's names."""

import re
from typing import Any

from workloads.models.blueprint import Blueprint, Sizes
from workloads.models.convnet import IMAGES, ConvNet

# Scales down the last batch norm of each block. With every gain near 1, a seeded network amplifies
# rounding so much that bf16's error is 0.46, as large as that of a structural fault.
_LAST_GAIN = 0.1


def blueprint(config: dict[str, Any], sizes: Sizes) -> Blueprint:
    net = ConvNet(sizes.image_size, 1e-5)
    x = net.pool("maxpool", net.conv(("conv1", "bn1"), (IMAGES,), 64, (7, 7), 2), 2, 1)
    for stage, count in enumerate(config["blocks"]):
        width, outputs, groups = config["width"] << stage, 256 << stage, config["groups"]
        for index in range(count):
            prefix, stride = f"layer{stage + 1}.{index}", 2 if stage and not index else 1
            first, second, third = ((f"{prefix}.conv{n}", f"{prefix}.bn{n}") for n in (1, 2, 3))
            y = net.conv(first, (x,), width)
            y = net.conv(second, (y,), width, (3, 3), stride, groups=groups)
            if not index:
                shortcut = f"{prefix}.downsample.0", f"{prefix}.downsample.1"
                x = net.conv(shortcut, (x,), outputs, stride=stride, relu=False)
            x = net.conv(third, (y, x), outputs, gain=_LAST_GAIN)
    net.blueprint.fault = f"layer1.{min(1, config['blocks'][0] - 1)}.conv3"
    return net.classified(x, sizes.classes or config["classes"])


def canonical_name(name: str) -> str | None:
    """Our name for a tensor saved by torchvision, timm or transformers; None for one not needed."""
    name = name.removeprefix("resnet.")
    name = re.sub(r"^encoder\.stages\.(\d)\.layers\.", lambda m: f"layer{int(m[1]) + 1}.", name)
    name = re.sub(r"^embedder\.embedder\.", "layer.0.", name)
    name = re.sub(r"layer\.(\d)\.convolution", lambda m: f"conv{int(m[1]) + 1}", name)
    name = re.sub(r"layer\.(\d)\.normalization", lambda m: f"bn{int(m[1]) + 1}", name)
    name = name.replace("shortcut.convolution", "downsample.0")
    name = name.replace("shortcut.normalization", "downsample.1")
    return name.replace("classifier.1", "fc")
