"""Finding the largest batch that fits."""

from collections.abc import Callable

_MOST = 1_000_000
# The search stops at this relative precision, since free memory varies by more than this from one
# start to the next.
_WITHIN = 1 / 16


def largest(fits: Callable[[int], bool], start: int) -> int:
    """The largest batch that fits, or 0. Doubles or halves from `start`, and then bisects."""
    low, high, batch = 0, _MOST + 1, start
    while high - low > max(1, low * _WITHIN):
        if fits(batch):
            low = batch
        else:
            high = batch
        batch = min(2 * low, _MOST) if high > _MOST else (low + high) // 2
    return low
