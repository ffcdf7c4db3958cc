"""Seeded images, and for training their objects, already matched to the default boxes.

In MLPerf too, matching belongs to the data pipeline and not to the training step.
"""

import numpy as np

from workloads.harness.tensors import Array, Tensors
from workloads.models.spec import Spec
from workloads.models.ssd import boxes

# COCO has about seven objects an image, and a few images with many more.
_MEAN_OBJECTS, _FEWEST_OBJECTS = 7, 2
# An object's scale, as a share of the image's side.
_SMALLEST_SCALE, _LARGEST_SCALE = 0.04, 0.9


def objects(class_count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """The boxes and the classes of one image's objects. A few classes are far the commonest."""
    count = _FEWEST_OBJECTS - 1 + random.geometric(1 / (_MEAN_OBJECTS - _FEWEST_OBJECTS + 1))
    scales = np.exp(random.uniform(np.log(_SMALLEST_SCALE), np.log(_LARGEST_SCALE), (count, 1)))
    stretches = random.lognormal(0, 0.3, (count, 1))
    sizes = np.minimum(scales * np.hstack([stretches, 1 / stretches]), 1)
    centres = random.uniform(sizes / 2, 1 - sizes / 2)
    classes = np.arange(1, class_count)
    frequencies = 1 / classes
    drawn_classes = random.choice(classes, count, p=frequencies / frequencies.sum())
    return np.hstack([centres, sizes]), drawn_classes


def draw(spec: Spec, count: int, random: np.random.Generator) -> Tensors:
    images = random.standard_normal((count, 3, *spec.sides), np.float32)
    if not spec.training:
        return {"images": images}
    defaults = boxes.default_boxes(spec)
    by_image = [
        boxes.targets(*objects(spec.config["classes"], random), defaults) for _ in range(count)
    ]
    labels, offsets = (np.stack(part) for part in zip(*by_image, strict=True))
    return {"images": images, "labels": labels, "target_offsets": offsets}
