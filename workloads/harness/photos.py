"""What a loader is given, and the part of each photo that it keeps."""

import json
from typing import Any

from workloads.harness.channel import folder

LIST = "photos.json"


def files() -> list[str]:
    fixture = folder("fixture")
    return [str(fixture / name) for name in json.loads((fixture / LIST).read_text())]


def box(width: Any, height: Any) -> tuple[Any, Any, Any, Any]:
    """Left, top, right and bottom of the central square, of 7/8 of the shorter side. It takes a
    framework's integers too."""
    shorter = (width + height - abs(width - height)) // 2
    side = (7 * shorter + 7) // 8
    left, top = (width - side) // 2, (height - side) // 2
    return left, top, left + side, top + side
