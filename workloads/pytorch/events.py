"""Timing by the GPU's own clock."""

from functools import partial

import torch


class EventTimer:
    """The harness's DeviceTimer, on the stream that is current when it is made."""

    def __init__(self) -> None:
        self._first = torch.cuda.Event(enable_timing=True)
        self._second = torch.cuda.Event(enable_timing=True)
        # Looking the stream up takes longer than recording an event, so it is done once.
        stream = torch.cuda.current_stream()
        self.start = partial(self._first.record, stream)
        self.stop = partial(self._second.record, stream)
        # PyTorch creates an event when it is first recorded, which must not happen in a timing.
        self.start()
        self.stop()

    def seconds(self) -> float:
        return float(self._first.elapsed_time(self._second)) / 1000
