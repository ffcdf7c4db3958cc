"""Times a large matrix multiplication and a large convolution in one library.

The faster of the two is the ceiling: the highest FLOP rate that the library reaches here.
"""

import json
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import perf_counter

from workloads.harness import program
from workloads.harness.adapter import Job, UnsupportedError
from workloads.harness.channel import Channel
from workloads.harness.protocol import PROTOCOL_VERSION

Run = Callable[[], object]


@dataclass(frozen=True)
class Kernel:
    """A matrix multiplication, or an unpadded convolution in NCHW and OIHW layout."""

    name: str
    data: tuple[int, ...]
    weights: tuple[int, ...]
    flop: int

    @property
    def is_convolution(self) -> bool:
        return len(self.data) == 4


def kernels(job: Job) -> list[Kernel]:
    """The kernels to try, sized so that each thread's work hides the cost of starting it."""
    threads = 64 if job.device == "cuda" else job.threads
    side, batch = 2048 if threads < 16 else 4096 if threads < 64 else 8192, 8 * threads
    return [
        Kernel(f"{side}x{side} matrix multiplication", (side, side), (side, side), 2 * side**3),
        Kernel(
            "3x3 convolution of 256 channels",
            (batch, 256, 30, 30),
            (256, 256, 3, 3),
            2 * batch * 28 * 28 * 256 * 256 * 9,
        ),
    ]


def _seconds(run: Run) -> float:
    start = perf_counter()
    run()
    return perf_counter() - start


def _serve_commands(prepare: Callable[[Job, Kernel], Run], channel: Channel) -> None:
    job, tried = program.job(), []
    for kernel in kernels(job):
        try:
            run = prepare(job, kernel)
            tried.append((kernel.flop / min(_seconds(run) for _ in range(4)), kernel, run))
        except UnsupportedError:
            traceback.print_exc()
    if not tried:
        raise UnsupportedError(
            f"no large matrix multiplication or convolution runs in {job.precision}"
        )
    speed, kernel, run = max(tried, key=lambda trial: trial[0])
    channel.reply(
        "ready",
        protocol_version=PROTOCOL_VERSION,
        kernel=kernel.name,
        flop=kernel.flop,
        pass_s=kernel.flop / speed,
    )
    for line in sys.stdin:
        channel.reply("time", seconds=[_seconds(run) for _ in range(json.loads(line)["passes"])])


def serve(prepare: Callable[[Job, Kernel], Run]) -> int:
    """`prepare` gives a callable that computes the kernel, and returns when that is done."""
    return program.run(partial(_serve_commands, prepare))
