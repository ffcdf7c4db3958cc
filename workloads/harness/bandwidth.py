"""Times how fast one library's kernels read a buffer that is far larger than any cache.

Decoding reads every weight once for each token, so the fastest of them is its ceiling.
"""

import json
import mmap
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter

from workloads.harness import program
from workloads.harness.adapter import Job
from workloads.harness.channel import Channel
from workloads.harness.protocol import PROTOCOL_VERSION

# A buffer's size is a multiple of this, so that it divides into huge pages and into matrix rows.
BLOCK_BYTES = 2**24
_LEAST_BYTES = 2**29
# A cache can keep a part of a buffer that is read again and again. This keeps that part small.
_CACHE_MULTIPLE = 16
_MOST_BYTES = 2**33
_LEAST_PASSES = 3
_PROCESSORS = Path("/sys/devices/system/cpu")


@dataclass(frozen=True)
class Readers:
    """Kernels by name. Each reads the whole buffer once, and returns when that is done."""

    buffer_bytes: int
    kernels: dict[str, Callable[[], object]]


def cache_bytes(cpus: set[int], processors: Path = _PROCESSORS) -> int:
    """The size of all caches that these logical processors use, or 0 if Linux does not tell."""
    sizes = {}
    for cache in (path for cpu in cpus for path in processors.glob(f"cpu{cpu}/cache/index*")):
        with suppress(OSError, ValueError):
            size, users = (
                (cache / name).read_text(encoding="utf-8").strip()
                for name in ("size", "shared_cpu_list")
            )
            sizes[cache.name, users] = int(size.removesuffix("K")) * 1024
    return sum(sizes.values())


def buffer_bytes(caches: int) -> int:
    """The size of a buffer that caches of this many bytes cannot hold."""
    wanted = min(_MOST_BYTES, max(_LEAST_BYTES, _CACHE_MULTIPLE * caches))
    return wanted - wanted % BLOCK_BYTES


def host_buffer() -> mmap.mmap:
    """Memory that is not yet touched, in huge pages where the system gives them."""
    cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    buffer = mmap.mmap(-1, buffer_bytes(cache_bytes(cpus)), flags=mmap.MAP_PRIVATE)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        # A kernel that was built without huge pages refuses the advice.
        with suppress(OSError):
            buffer.madvise(mmap.MADV_HUGEPAGE)
    return buffer


def _passes_within(kernel: Callable[[], object], seconds: float) -> list[float]:
    times: list[float] = []
    end = perf_counter() + seconds
    while (start := perf_counter()) < end or len(times) < _LEAST_PASSES:
        kernel()
        times.append(perf_counter() - start)
    return times


def _serve_commands(prepare: Callable[[Job], Readers], channel: Channel) -> None:
    readers = prepare(program.job())
    for kernel in readers.kernels.values():
        kernel()
    channel.reply(
        "ready",
        protocol_version=PROTOCOL_VERSION,
        kernels=list(readers.kernels),
        buffer_bytes=readers.buffer_bytes,
    )
    for command in map(json.loads, sys.stdin):
        kernel = readers.kernels[command["kernel"]]
        channel.reply("read", seconds=_passes_within(kernel, command["seconds"]))


def serve(prepare: Callable[[Job], Readers]) -> int:
    """`prepare` fills a buffer on the job's device, and gives the kernels that read it."""
    return program.run(partial(_serve_commands, prepare))
