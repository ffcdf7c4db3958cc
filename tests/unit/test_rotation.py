"""A worker whose fixture has batches to rotate, with a scripted adapter on a clock of its own."""

import mmap
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from workloads.harness import paging, rotation, tensors, worker
from workloads.harness.adapter import Job, ReadBack

INPUTS = {"a": -1, "b": -2}


class Scripted:
    """Loading takes as long as a pass. The output of a pass is its input."""

    def __init__(self):
        self.now, self.loaded, self.passes, self.waits = 0.0, INPUTS["a"], [], 0

    def load(self, inputs):
        self.now += 1
        self.loaded = inputs["x"].item()

    def forward(self):
        self.now += 1
        self.passes.append(self.loaded)

    def synchronize(self):
        self.waits += 1

    def outputs(self):
        return {"y": np.array([self.passes[-1]])}

    def read_back(self):
        return ReadBack("1", "cpu", "fp32", 1, "")


class WithStreams(Scripted):
    in_flight = 4


class TakingBatches(WithStreams):
    def forward_on(self, inputs):
        self.now += 1
        self.passes.append(inputs["x"].item())


@pytest.fixture
def start(tmp_path, monkeypatch):
    tensors.write(tmp_path / rotation.FILE, {"x": np.arange(3)[:, None]})
    for which, value in INPUTS.items():
        tensors.write(tmp_path / f"inputs-{which}.safetensors", {"x": np.array([value])})
    for name in ("WORKER_FIXTURE", "WORKER_OUT"):
        monkeypatch.setenv(name, str(tmp_path))

    def starting(adapter):
        for clock in ("perf_counter", "process_time"):
            monkeypatch.setattr(worker, clock, lambda: adapter.now)
        return worker.Worker(Job("", "inference", None, 1, "cpu", "fp32", 1, "", {}), adapter)

    return starting


@pytest.mark.parametrize("kind", [Scripted, WithStreams, TakingBatches])
def test_every_pass_gets_the_next_batch_and_the_check_gets_its_own(start, tmp_path, kind):
    timed = start(adapter := kind())
    timed.warm(2)
    timed.turn(lead_in=1, timings=2, depth=2)
    timed.outputs("before")
    timed.turn(lead_in=0, timings=1, depth=1)
    assert adapter.passes == [0, 1, 2, 0, 1, 2, 0, 1, *INPUTS.values(), 2]
    for which, value in INPUTS.items():
        assert tensors.read(tmp_path / f"before-{which}.safetensors")["y"] == value


def test_loading_is_reported_apart_from_the_passes_and_their_processor_time(start):
    timed = start(Scripted())
    assert timed.warm(2) == {"seconds": [1, 1], "sync_s": 0, "in_flight": 1, "renewal_s": 1}
    assert timed.turn(lead_in=1, timings=3, depth=2) == {"seconds": 6, "cpu_s": 6}


def test_passes_count_as_side_by_side_only_if_they_take_their_batches_with_them(start):
    assert start(WithStreams()).warm(1)["in_flight"] == 1
    timed = start(adapter := TakingBatches())
    assert timed.warm(1) == {"seconds": [1], "sync_s": 0, "in_flight": 4}
    adapter.waits = 0
    timed.turn(lead_in=0, timings=1, depth=16)
    # One wait ends the lead-in, and one the timing.
    assert adapter.waits == 2


def test_samples_for_quality_are_not_replaced_by_the_next_batch(start):
    assert start(Scripted())._outputs_for({"x": np.array([7])})["y"] == 7


def resident_kb(file):
    mappings = Path("/proc/self/smaps").read_text()
    return int(re.search(r"Rss: +(\d+)", mappings.partition(str(file))[2])[1])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_mapped_weights_are_read_in_before_any_pass(tmp_path):
    (file := tmp_path / "my model/weights").parent.mkdir()
    file.write_bytes(bytes(2**20))
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_COPY):
        paging.read_in_mapped_files(tmp_path / "another")
        assert resident_kb(file) == 0
        paging.read_in_mapped_files(file.parent)
        assert resident_kb(file) == 1024
