"""The two ceilings of generation: the memory's bandwidth, and the arithmetic of the prompt."""

import sys

import pytest

from orchestrator.measure.bandwidth import bytes_per_s
from orchestrator.measure.ceilings import arithmetic_for_weights
from tests.helpers import tree
from tests.unit.samples import host, manifest
from tests.unit.test_protocol import converse, make_job
from workloads.harness import bandwidth

MIB = 2**20


def test_a_cache_that_cores_share_is_counted_once(tmp_path):
    files = {}
    for cpu, group in enumerate(("0-1", "0-1", "2")):
        for index, size, users in ((2, "1024K", str(cpu)), (3, "32768K", group)):
            cache = f"cpu{cpu}/cache/index{index}"
            files |= {f"{cache}/size": f"{size}\n", f"{cache}/shared_cpu_list": f"{users}\n"}
    tree(tmp_path, files | {"cpu3/cache/index0/level": "1\n"})
    sizes = [bandwidth.cache_bytes(cpus, tmp_path) for cpus in ({0, 1}, {0, 1, 2}, {3}, {4})]
    assert sizes == [34 * MIB, 67 * MIB, 0, 0]


@pytest.mark.parametrize("caches", [0, 6 * MIB + 1, 217 * MIB, 1152 * MIB])
def test_the_buffer_is_far_larger_than_the_caches(caches):
    size = bandwidth.buffer_bytes(caches)
    assert size >= max(512 * MIB, 7 * caches)
    assert size % bandwidth.BLOCK_BYTES == 0


def test_a_pass_that_had_the_memory_to_itself_does_not_raise_the_sum_of_instances():
    assert bytes_per_s([100, 200], [[2, 2, 1], [1, 4, 4, 4, 9]]) == 50 + 50


def test_the_program_reads_with_the_kernel_that_is_named(tmp_path):
    script = """
import time
from workloads.harness import bandwidth
kernels = {"quick": time.time, "slow": lambda: time.sleep(0.01)}
bandwidth.serve(lambda job: bandwidth.Readers(64, kernels))
"""
    command = {"command": "read", "kernel": "slow", "seconds": 0.001}
    ready, read = converse([sys.executable, "-c", script], tmp_path, make_job(), [command])
    assert (ready["kernels"], ready["buffer_bytes"]) == (["quick", "slow"], 64)
    assert len(read["seconds"]) == 3
    assert min(read["seconds"]) >= 0.01


@pytest.mark.parametrize(
    ("device", "precision", "instructions", "arithmetic"),
    [
        ("cpu", "int4", [], "int8"),
        ("cpu", "int8", [], "int8"),
        ("cpu", "bf16", ["bf16"], "bf16"),
        ("cpu", "bf16", [], "fp32"),
        ("cpu", "fp16", ["fp16"], "fp16"),
        ("cpu", "fp16", ["bf16"], "fp32"),
        ("cuda:1", "int4", [], "fp16"),
        ("cuda", "bf16", [], "bf16"),
        ("cuda", "fp32-strict", [], "fp32-strict"),
    ],
)
def test_weights_are_held_against_the_arithmetic_that_engines_use(
    device, precision, instructions, arithmetic
):
    case = manifest().plan.heats[0].case.but(device=device, precision=precision)
    machine = host(cpu_bf16="bf16" in instructions, cpu_precisions=instructions)
    assert arithmetic_for_weights(case, machine) == arithmetic
