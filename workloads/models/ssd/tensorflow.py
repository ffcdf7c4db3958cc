"""SSD on ResNet-34 in Keras, for training.

Padding is explicit at a stride above 1, where "same" pads unevenly, which is another function.
"""

from typing import Any

import keras

from workloads.models import ssd
from workloads.models.layers import NORM_PARTS
from workloads.models.spec import Spec
from workloads.models.ssd.tensorflow_layers import FusedBatchNormalization
from workloads.models.ssd.tensorflow_loss import loss
from workloads.tensorflow.held import Holder

__all__ = ["INPUTS", "build", "loss"]
INPUTS = ("images",)


class _Layers:
    """Adds layers whose shapes and weights are those of the fixture's tensors of the same name."""

    def __init__(self, holder: Holder, rewritten: bool) -> None:
        self._holder = holder
        self._norm = FusedBatchNormalization if rewritten else keras.layers.BatchNormalization

    def convolution(self, name: str, x: Any, stride: int = 1, padded: bool = True) -> Any:
        outputs, _, kernel, _ = self._holder.weights[f"{name}.weight"].shape
        if padded and stride > 1 and kernel > 1:
            x = keras.layers.ZeroPadding2D(kernel // 2)(x)
        names = [n for n in (f"{name}.weight", f"{name}.bias") if n in self._holder.weights]
        layer = keras.layers.Conv2D(
            outputs,
            kernel,
            stride,
            padding="same" if padded and stride == 1 else "valid",
            use_bias=len(names) > 1,
            kernel_initializer="zeros",
        )
        x = layer(x)
        self._holder.fill(layer.weights, *names)
        return x

    def conv_norm(self, name: str, x: Any, stride: int = 1) -> Any:
        norm = self._norm(momentum=0.9, epsilon=1e-5)
        x = norm(self.convolution(f"{name}.convolution", x, stride))
        self._holder.fill(norm.weights, *(f"{name}.norm.{part}" for part in NORM_PARTS))
        return x

    def stem(self, images: Any) -> Any:
        x = keras.layers.ReLU()(self.conv_norm("stem", images, 2))
        # After a ReLU, padding with zeros changes no maximum.
        return keras.layers.MaxPooling2D(3, 2)(keras.layers.ZeroPadding2D(1)(x))

    def block(self, name: str, block: ssd.Block, x: Any) -> Any:
        y = keras.layers.ReLU()(self.conv_norm(f"{name}.first", x, block.stride))
        y = self.conv_norm(f"{name}.second", y)
        if block.inputs != block.outputs:
            x = self.conv_norm(f"{name}.shortcut", x, block.stride)
        return keras.layers.ReLU()(y + x)

    def extra(self, name: str, extra: ssd.Extra, x: Any) -> Any:
        x = keras.layers.ReLU()(self.convolution(f"{name}.0.convolution", x))
        x = self.convolution(f"{name}.1.convolution", x, extra.stride, bool(extra.padding))
        return keras.layers.ReLU()(x)


def _by_box(predicted: Any, boxes: int) -> Any:
    """A head's output as a row for each default box, in the order of boxes.py."""
    _, height, width, channels = predicted.shape
    # A head's channels run by coordinate or class first, and by box second.
    x = keras.layers.Reshape((height * width, channels // boxes, boxes))(predicted)
    x = keras.layers.Permute((3, 1, 2))(x)
    return keras.layers.Reshape((boxes * height * width, channels // boxes))(x)


def build(spec: Spec, holder: Holder, inputs: dict[str, Any], rewritten: bool) -> dict[str, Any]:
    """Both outputs have the axes image, default box, and coordinate or class."""
    add = _Layers(holder, rewritten)
    x = add.stem(inputs["images"])
    for index, block in enumerate(ssd.blocks(spec)):
        x = add.block(f"blocks.{index}", block, x)
    maps = [x]
    for index, extra in enumerate(ssd.extras(spec)):
        maps.append(add.extra(f"extras.{index}", extra, maps[-1]))
    outputs, stride = {}, ssd.head_stride(spec)
    for name in ("offsets", "logits"):
        by_map = [
            _by_box(add.convolution(f"heads.{level}.{name}", maps[level], stride), boxes)
            for level, boxes in enumerate(ssd.BOXES_PER_CELL)
        ]
        outputs[name] = keras.layers.Concatenate(1)(by_map)
    return outputs
