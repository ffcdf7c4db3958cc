"""Sensors, and reading them over a window of time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Event, Thread
from time import monotonic
from typing import Any

# NVML refreshes nothing faster.
_SAMPLE_EVERY_S = 0.1


class UnreadableError(Exception):
    """The message is the reason that the result gives."""


@dataclass(frozen=True)
class Counter:
    """Read when a window begins and when it ends."""

    read: Callable[[], Any]
    between: Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Gauge:
    """Sampled while a window lasts, and as it ends."""

    read: Callable[[], Any]
    combine: Callable[[Sequence[Any]], Any]


Sensor = Counter | Gauge


class Window:
    def __init__(self, sensors: dict[str, Sensor]) -> None:
        self._sensors = sensors
        self._samples: dict[str, list[Any]] = {name: [] for name in sensors}
        self._missing: dict[str, str] = {}
        self._ended = Event()
        self._sampler = Thread(target=self._sample, daemon=True)
        self._sampler.start()
        self._read(Counter)
        self._began = monotonic()

    def _read(self, kind: type[Sensor]) -> None:
        for name, sensor in self._sensors.items():
            if isinstance(sensor, kind) and name not in self._missing:
                try:
                    self._samples[name].append(sensor.read())
                except UnreadableError as error:
                    self._missing[name] = str(error)

    def _sample(self) -> None:
        while not self._ended.wait(_SAMPLE_EVERY_S):
            self._read(Gauge)

    def end(self) -> dict[str, Any]:
        self._ended.set()
        self._read(Counter)
        readings: dict[str, Any] = {"seconds": monotonic() - self._began}
        self._sampler.join()
        self._read(Gauge)
        for name, sensor in self._sensors.items():
            samples = self._samples[name]
            try:
                if name not in self._missing:
                    readings[name] = (
                        sensor.between(*samples)
                        if isinstance(sensor, Counter)
                        else sensor.combine(samples)
                    )
            except UnreadableError as error:
                self._missing[name] = str(error)
        return readings | {"missing": self._missing}
