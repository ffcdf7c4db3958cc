"""Which of the user's samples go into the two checked inputs, calibration and quality."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.inputs.labels import Numbering

# With fewer samples than this, none can be spared for calibration alone.
FEWEST_TO_HOLD_OUT = 32
_MOST_HELD_OUT = 128

# For each of a, b, calibration and quality, the numbers of its distinct samples in the order of
# its rows. Where a batch needs more rows, they repeat.
Orders = dict[str, list[int]]


def held_out(count: int) -> int:
    """How many of `count` samples are kept for calibration alone."""
    return min(count // 4, _MOST_HELD_OUT) if count >= FEWEST_TO_HOLD_OUT else 0


def shuffled(count: int, most: int, seed: int) -> list[int]:
    """Up to `most` of the numbers below `count`, in an order that the seed decides."""
    random = np.random.default_rng([seed, count])
    return [int(number) for number in random.choice(count, min(count, most), replace=False)]


def orders(samples: list[int], batch: int) -> Orders:
    """Shares the samples out. Those for quality do not depend on the batch size."""
    quality = samples[: len(samples) - held_out(len(samples))]
    # Input b goes on where a ends. If that is a's own start, it begins one sample later, so that
    # the two differ in every row.
    start = batch % len(quality) or 1
    return {
        "a": quality[:batch],
        "b": (quality[start:] + quality[:start])[:batch],
        "calibration": samples[len(quality) :] or samples,
        "quality": quality,
    }


def describe(
    source: Path,
    name: str,
    names: list[str],
    numberings: list[Numbering],
    drawn: Orders,
    content: dict[str, Any],
) -> None:
    """Tells the fixture maker of the samples: see Drawn in workloads/reference/samples.py."""
    described = {"name": name, "names": names, "numberings": numberings, "orders": drawn}
    text = json.dumps(described | {"content": content})
    (source / "samples.json").write_text(text, encoding="utf-8")
