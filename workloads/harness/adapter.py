"""What a framework implements in order to be measured."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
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
    image_size: int | None
    batch: int
    device: str
    precision: str
    threads: int
    path: str
    settings: dict[str, Any]
    # In the products of one pass, as the reference counts them.
    flop: float = 0
    # The module that defines a built-in model, in each framework's models/.
    definition: str | None = None
    # Whether each pass begins by copying its input from the host's memory.
    host_inputs: bool = False
    # Of a transfer, and of a loader.
    copy: str | None = None
    workers: int | None = None
    # Only every nth value along an output's last axis is written. The harness does that.
    thinning: int = 1
    # Any other values that the task sweeps over, by name.
    parameters: dict[str, int | str] = field(default_factory=dict)
    protocol_version: int = 1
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

    def calibration(self) -> list[Tensors]:
        """For int8: the batches from which every engine takes its ranges."""
        stacked = self.inputs("calibration")
        count = len(next(iter(stacked.values())))
        return [{name: each[at, ...] for name, each in stacked.items()} for at in range(count)]

    @property
    def onnx(self) -> Path:
        """The model with fixed shapes, for a framework whose manifest `reads` ONNX."""
        return folder("onnx") / "model.onnx"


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
    int8_share: float | None = None
    # The highest rate among the layers, while they train.
    dropout: float | None = None
    # The versions of numerical libraries, by name. On a GPU the harness adds cuDNN's and cuBLAS's.
    libraries: dict[str, str] = field(default_factory=dict)
    # The harness asks the driver for this, unless the adapter gives it.
    gpu_uuid: str | None = None
    # How many convolutions run as one call with their bias and ReLU, on a path that fuses them.
    fused_convolutions: int | None = None


@dataclass
class Profile:
    """What a framework's own profiler saw. `trace` names a file that it wrote."""

    trace: str
    operators: dict[str, tuple[float, int]] = field(default_factory=dict)

    def add(self, name: str, seconds: float, calls: int = 1) -> None:
        before = self.operators.get(name, (0, 0))
        self.operators[name] = before[0] + seconds, before[1] + calls


class DeviceTimer(Protocol):
    """Two events in the stream on which an adapter queues its passes."""

    def start(self) -> None:
        """Queue the first event, without waiting."""

    def stop(self) -> None:
        """Queue the second event, without waiting."""

    def seconds(self) -> float:
        """The time between the events. Asked only after the adapter has synchronised."""


class Adapter(Protocol):
    """Made from a job, with input `a` resident on the device.

    It may also have `in_flight`, the number of passes that it computes side by side,
    `profile(folder, passes)`, which gives a Profile, and `device_timer`, a DeviceTimer.
    """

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
