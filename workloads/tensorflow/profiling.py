"""TensorFlow's profiler, and the operators in its trace."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from workloads.harness.adapter import Profile


def _operators(plane: Any, cuda: bool) -> Iterator[tuple[str, float]]:
    for event in (event for line in plane.lines for event in line.events):
        about = plane.event_metadata[event.metadata_id]
        of_xla = any(plane.stat_metadata[s.metadata_id].name == "hlo_op" for s in event.stats)
        node, _, kind = about.name.rpartition(":")
        if cuda:
            yield about.name, event.duration_ps / 1e12
        elif of_xla:
            yield about.name.partition(".")[0], event.duration_ps / 1e12
        # An operator is NODE:TYPE, where a C++ scope is CLASS::METHOD.
        elif node and kind.isidentifier() and "::" not in about.name and "Xla" not in kind:
            yield kind, event.duration_ps / 1e12


def record(work: Callable[[], None], folder: Path, cuda: bool) -> Profile:
    from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

    with tf.profiler.experimental.Profile(str(folder / "profile")):
        work()
    recorded = Profile("trace.xplane.pb")
    trace = next((folder / "profile").rglob("*.xplane.pb")).rename(folder / recorded.trace)
    for plane in XSpace.FromString(trace.read_bytes()).planes:
        if plane.name.startswith("/device:GPU" if cuda else "/host:CPU"):
            for name, seconds in _operators(plane, cuda):
                recorded.add(name, seconds)
    return recorded
