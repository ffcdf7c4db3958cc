"""Trimming: on an input smaller than its kernel, a convolution's outer taps meet only zeros."""


def live_taps(side: int, kernel: int, stride: int, before: int, after: int) -> slice | None:
    """Along one axis, the taps that give the same single output with no padding at all.

    None where there are several outputs, or nothing to trim.
    """
    single = (side + before + after - kernel) // stride == 0
    return slice(before, before + side) if single and before + side <= kernel > side else None
