"""The memory bandwidth, as a real run of generation measures and caches it."""

import re

import pytest

from tests.generation_models import tiny_model
from tests.helpers import BRIEF

pytestmark = pytest.mark.frameworks


def test_the_bandwidth_is_measured_and_then_taken_from_the_cache(local, data):
    # Or the run would also time every other library that the tests have installed.
    for manifest in data.glob("workloads/*/manifest.yaml"):
        if manifest.parent.name != "pytorch":
            manifest.write_text(re.sub("^ceiling:.*", "", manifest.read_text(), flags=re.MULTILINE))
    work = ("--task", "generation", "--model", tiny_model("llama"), "--frameworks", "pytorch:eager")
    sizes = ("--prompt-tokens", "8", "--new-tokens", "6")
    done = local("run", *work, *sizes, *BRIEF, "--ceiling", "fresh").ok()
    (setup,) = done.manifest["setups"].values()
    assert setup["peaks"][0]["flop_per_s"] > 0
    assert setup["bandwidth"]["buffer_bytes"] >= 2**29
    # No memory is as slow or as fast as these bounds, so they catch only a wrong unit.
    assert 1e8 < setup["bandwidth"]["bytes_per_s"] < 1e12
    again = local("run", *work, *sizes, *BRIEF, "--ceiling", "on").ok()
    # Both its figure and the time of its measurement are the same.
    assert [s["bandwidth"] for s in again.manifest["setups"].values()] == [setup["bandwidth"]]
