from collections.abc import Callable

import torch
from loop import BATCH, JOB, SETTINGS, SIDE, loop
from torch import nn

torch.set_num_threads(JOB["threads"])
FOLD = SETTINGS.get("fold", False)


def conv(inputs: int, outputs: int, kernel: int, stride: int = 1, side: int = 99) -> nn.Module:
    if FOLD and side <= stride:
        return nn.Conv2d(inputs, outputs, side, stride)
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=FOLD)
    return layer if FOLD else nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, side: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(conv(inputs, width, 1), nn.ReLU(True)),
            *(conv(width, width, 3, stride, side), nn.ReLU(True)),
            conv(width, 4 * width, 1),
        )
        self.skip = nn.Identity() if inputs == 4 * width else conv(inputs, 4 * width, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu_(self.body(x).add_(self.skip(x)))


layers = [conv(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
channels, side = 64, (SIDE + 3) // 4
for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
    for index in range(count):
        stride = 2 if index == 0 and width > 64 else 1
        layers.append(Block(channels, width, stride, side))
        channels, side = 4 * width, -(-side // stride)
network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2048, 10))
order = torch.channels_last if SETTINGS.get("channels_last") else torch.contiguous_format
network = network.eval().to(memory_format=order)
images = torch.randn(BATCH, 3, SIDE, SIDE).to(memory_format=order)

with torch.no_grad():
    model: Callable[[torch.Tensor], object] = network
    if SETTINGS.get("trace"):
        model = torch.jit.optimize_for_inference(torch.jit.trace(model, images, check_trace=False))
    if SETTINGS.get("compile"):
        from torch._inductor import config

        config.freezing = FOLD
        model = torch.compile(model, **SETTINGS["compile"])
    loop(lambda: model(images))
