"""Which GPUs the probe finds: whole cards, MIG slices, and a card behind WSL2."""

import pytest

from orchestrator.app.context.run_context import open_workspace
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.monitor.host import probe
from orchestrator.runtimes.local.runtime import LocalRuntime
from orchestrator.store import hostpaths
from tests.helpers import tree
from tests.stand_ins.fixtures import stand_in_state
from workloads.probe import gpus


@pytest.fixture
def facts(tmp_path, monkeypatch):
    """With the first card partitioned into the given slices, or whole for None."""
    stand_in_state(tmp_path, monkeypatch)

    def read(slices, visible):
        for name, value in {"STAND_IN_SLICES": slices, "CUDA_VISIBLE_DEVICES": visible}.items():
            monkeypatch.delenv(name, raising=False)
            if value is not None:
                monkeypatch.setenv(name, value)
        return gpus.facts()

    return read


@pytest.mark.parametrize(
    ("slices", "visible", "uuids"),
    [
        (None, None, ["GPU-aaaa", "GPU-bbbb"]),
        (None, "1, GPU-aa", ["GPU-bbbb", "GPU-aaaa"]),
        (None, "", []),
        ("1,2", None, ["MIG-2222", "MIG-3333", "GPU-bbbb"]),
        ("1,2", "MIG-3333", ["MIG-3333"]),
        ("1,2", "MIG-GPU-aaaa/2/0", ["MIG-3333"]),
        ("1,2", "0", ["MIG-2222"]),
        ("1,2", "GPU-aaaa", ["MIG-2222"]),
        ("1,2", "1", ["GPU-bbbb"]),
        ("1,2", "MIG-1111,MIG-GPU-cccc/1/0", []),
    ],
)
def test_slices_stand_in_place_of_their_card(facts, slices, visible, uuids):
    assert [gpu["uuid"] for gpu in facts(slices, visible)["gpus"]] == uuids


def test_a_slice_has_its_own_name_and_memory_and_its_cards_capability(facts):
    assert facts("1", "0")["gpus"] == [
        {
            "name": "Stand-in Ada MIG 2g.4gb",
            "uuid": "MIG-2222",
            "memory_bytes": 4 << 30,
            "capability": (8, 9),
        }
    ]


def test_a_partitioned_card_without_a_slice_is_no_gpu_and_says_why(facts):
    read = facts("", "0")
    assert (read["gpus"], "no slice" in read["gpu_problem"]) == ([], True)


@pytest.mark.skipif(gpus.facts()["nvidia_module"], reason="this host has NVIDIA's kernel module")
@pytest.mark.parametrize(
    ("library", "is_nvidias"), [("libnvidia-ml.so.1", True), ("libd3d12.so", False)]
)
def test_wsl2s_device_means_an_nvidia_gpu_only_with_nvidias_library(
    tmp_path, monkeypatch, library, is_nvidias
):
    root = tree(tmp_path / "host", {"dev/dxg": "", f"usr/lib/wsl/lib/{library}": ""})
    monkeypatch.setenv("FAIRLAP_CACHE_DIR", str(tmp_path / "cache"))
    with open_workspace(Options(), Progress()) as workshop:
        monkeypatch.setenv(hostpaths.ROOT_VARIABLE, str(root))
        assert probe(LocalRuntime(workshop), None).nvidia_module == is_nvidias
