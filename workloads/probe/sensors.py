"""Sensors, and reading them over a window of time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Event, Thread
from time import monotonic
from typing import Any

# NVML refreshes nothing faster.
_SAMPLE_EVERY_S = 0.1


class UnreadableError(Exception):
    """A sensor cannot be read. The message is stored in the result as the reason."""


@dataclass(frozen=True)
class Counter:
    """A sensor that is read when a window begins and when it ends."""

    read: Callable[[], Any]
    between: Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Gauge:
    """A sensor that is sampled throughout a window, and once more when it ends."""

    read: Callable[[], Any]
    combine: Callable[[Sequence[Any]], Any]
    # Further readings that are made from the same samples, by their names.
    derived: dict[str, Callable[[Sequence[Any]], Any]] = field(default_factory=dict)


Sensor = Counter | Gauge


def _reducers(name: str, sensor: Sensor, samples: list[Any]) -> dict[str, Callable[[], Any]]:
    """For each reading that a sensor gives, the call that works it out from the samples."""
    if isinstance(sensor, Counter):
        return {name: partial(sensor.between, *samples)}
    combiners = {name: sensor.combine} | sensor.derived
    return {reading: partial(combine, samples) for reading, combine in combiners.items()}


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
        missing = {}
        for name, sensor in self._sensors.items():
            for reading, reduce in _reducers(name, sensor, self._samples[name]).items():
                if name in self._missing:
                    missing[reading] = self._missing[name]
                    continue
                try:
                    readings[reading] = reduce()
                except UnreadableError as error:
                    missing[reading] = str(error)
        return readings | {"missing": missing}
