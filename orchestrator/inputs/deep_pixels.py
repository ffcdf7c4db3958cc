"""Images with more than 8 bits in a pixel, which Pillow's own conversion clips to white."""

import numpy as np
from PIL import Image

_BITS_PER_SAMPLE = 258
# An image that is this dark throughout, out of 255, was almost surely scaled by the wrong range.
_DARKEST = 16


def is_deep(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def declared_white(stored: Image.Image) -> int | None:
    """The value of white, for the formats in which the file itself says what that is."""
    if stored.format == "PPM" and stored.mode != "F":
        # Pillow has scaled the values by the header's maximum.
        return 2**16 - 1
    return 2**12 - 1 if getattr(stored, "tag_v2", {}).get(_BITS_PER_SAMPLE) == (12,) else None


def in_eight_bits(image: Image.Image, white: int | None) -> Image.Image:
    """Scales the image from the smallest usual range that holds its values.

    Raises ValueError, with the cause, if no usual range suits them.
    """
    values = np.asarray(image)
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("some of its pixels are NaN or infinite")
    usual = (1, 255, 65535) if image.mode == "F" else (255, 65535)
    top = white or next((top for top in usual if high <= top), 0)
    is_nearly_black = not white and top != usual[0] and high * 256 < _DARKEST * top
    if low < 0 or not top or is_nearly_black:
        ranges = " or ".join(f"0 to {top:,}" for top in usual)
        raise ValueError(
            f"its pixels run from {low:,.7g} to {high:,.7g}, which does not say what black and "
            f"white are (Fairlap knows the ranges {ranges}; an 8-bit PNG is always read)"
        )
    return Image.fromarray(np.rint(values * np.float32(255 / top)).astype(np.uint8))
