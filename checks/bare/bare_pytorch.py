import json
import sys
import time
from collections.abc import Callable

import torch
from torch import nn

STOCK = sys.argv[1] == "stock"
torch.set_num_threads(int(sys.argv[2]))


def conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=not STOCK)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs)) if STOCK else layer


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(conv(inputs, width, 1), nn.ReLU(True)),
            *(conv(width, width, 3, stride), nn.ReLU(True)),
            conv(width, 4 * width, 1),
        )
        self.skip = nn.Identity() if inputs == 4 * width else conv(inputs, 4 * width, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu_(self.body(x).add_(self.skip(x)))


layers, channels = [conv(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)], 64
for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
    for index in range(count):
        layers.append(Block(channels, width, 2 if index == 0 and width > 64 else 1))
        channels = 4 * width
network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2048, 10))
network = network.eval().to(memory_format=torch.channels_last)
images = torch.randn(128, 3, 32, 32).to(memory_format=torch.channels_last)

with torch.no_grad():
    model: Callable[[torch.Tensor], object] = (
        torch.compile(network, mode="reduce-overhead")
        if STOCK
        else torch.jit.optimize_for_inference(torch.jit.trace(network, images, check_trace=False))
    )
    for line in sys.stdin:
        seconds = []
        for _ in range(json.loads(line)["passes"]):
            start = time.perf_counter()
            model(images)
            seconds.append(time.perf_counter() - start)
        print("@fairlap", json.dumps({"event": "time", "seconds": seconds}), flush=True)
