"""What a framework implements in order to be measured."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Protocol

from workloads.harness import tensors
from workloads.harness.channel import folder
from workloads.harness.tensors import Tensors


class UnsupportedError(Exception):
    """The framework cannot do this job here; the message says why."""


@dataclass(frozen=True)
class Job:
    model: str
    task: str
    image_size: int
    batch: int
    device: str
    precision: str
    threads: int
    path: str
    settings: dict[str, Any]
    compile_times: list[float] = field(default_factory=list, init=False)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Put around tracing, compiling and capturing, which are then a figure of their own."""
        start = perf_counter()
        yield
        self.compile_times.append(perf_counter() - start)

    def weights(self) -> Tensors:
        return tensors.read(folder("fixture") / "weights.safetensors")

    def inputs(self, which: str) -> Tensors:
        """One of the fixture's two inputs: `a` is timed, `b` only checked."""
        return tensors.read(folder("fixture") / f"inputs-{which}.safetensors")


@dataclass(frozen=True)
class ReadBack:
    """What the running framework says of itself. Never copy these from the job."""

    version: str
    device: str
    precision: str
    threads: int
    path: str
    tf32: bool = False
    warnings: list[str] = field(default_factory=list)


class Adapter(Protocol):
    """Made from a job, with input `a` resident on the device."""

    def load(self, inputs: Tensors) -> None:
        """Make these the resident input."""

    def forward(self) -> None:
        """Start one pass. This is the timed callable."""

    def synchronize(self) -> None:
        """Return once every started pass has ended."""

    def outputs(self) -> Tensors:
        """A host copy of what the latest pass returned, in fp32."""

    def read_back(self) -> ReadBack:
        """Asked after the warm-up and again after the last turn."""
