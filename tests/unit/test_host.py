import pytest

from orchestrator.app.upkeep.doctor import gpu_findings, memory_finding
from orchestrator.store import hostpaths
from tests.helpers import tree
from tests.unit.samples import GPU, host
from workloads.probe import processor

SIBLINGS = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "max 100000"}, 64),
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/cpu.max": "200000 100000"}, 2),
        (
            {
                "proc/self/cgroup": "3:cpu,cpuacct:/docker/x",
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "250000",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
            },
            2,
        ),
        (
            {SIBLINGS.format(n): f"{n % 32},{n % 32 + 32}" for n in range(64)},
            32,
        ),
    ],
)
def test_threads_are_physical_cores_within_the_quota(tmp_path, files, cores):
    assert processor.usable_cores(set(range(64)), tree(tmp_path, files)) == cores


@pytest.mark.parametrize(
    ("driver", "capability", "cuda", "problem"),
    [
        ("580.65.06", (7, 5), 13, None),
        ("570.1", (8, 9), 12, None),
        ("570.1", (8, 9), 13, "needs NVIDIA driver 580"),
        ("580.1", (7, 0), 13, "no longer supports"),
    ],
)
def test_the_driver_is_held_against_the_cuda_version(driver, capability, cuda, problem):
    machine = host(driver=driver, gpus=[GPU | {"capability": capability}])
    said = machine.cuda_problem(machine.gpus[0], cuda)
    assert problem in said if problem else said is None


def test_doctor_tells_a_missing_toolkit_from_a_missing_gpu():
    (toolkit,) = gpu_findings(host(nvidia_module=True, gpu_problem="none"), in_docker=True)
    assert (toolkit.subject, toolkit.state) == ("NVIDIA toolkit", "problem")
    assert "nvidia-ctk" in toolkit.fix
    assert [finding.state for finding in gpu_findings(host(), in_docker=True)] == ["note", "ok"]
    assert memory_finding(host(available_bytes=10**9)).state == "problem"


def test_under_compose_paths_and_their_links_mean_the_hosts(tmp_path, monkeypatch):
    root = tree(tmp_path, {"data/w.pt": "", "home/me/fairlap/compose.yaml": ""})
    (root / "home/me/absolute").symlink_to("/data")
    (root / "home/me/relative").symlink_to("../../../../data")
    (root / "loop").symlink_to("/loop")
    monkeypatch.setenv(hostpaths.ROOT_VARIABLE, str(root))
    monkeypatch.setenv(hostpaths.CWD_VARIABLE, "/home/me/fairlap")
    monkeypatch.setenv(hostpaths.HOME_VARIABLE, "/home/me")
    for typed in ("/data/w.pt", "../absolute/w.pt", "~/relative/w.pt"):
        assert hostpaths.reach(typed) == root / "data/w.pt"
    assert hostpaths.shown(hostpaths.reach("results")) == "/home/me/fairlap/results"
    assert not hostpaths.reach("/loop/x").exists()
