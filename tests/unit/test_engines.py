"""What differs between Docker, Podman and their rootless forms, short of starting one."""

import pytest

from orchestrator.app.upkeep.doctor import gpu_findings
from orchestrator.domain.work import Placement
from orchestrator.runtimes.docker import build_output, hardware, image_store
from orchestrator.store import hostpaths
from tests.helpers import tree
from tests.unit.samples import host

# The probe's build on Podman 5.8.2, with most of its commands' output left out.
PODMAN_LOG = """\
[1/3] STEP 1/3: FROM fairlap-ci-base:trixie AS system
[1/3] STEP 2/3: COPY common /opt/common
--> Using cache fb69480d3a2f9d33eade27fcc50e5153e1bccd87b21cf5f4a73d538da1d48b48
--> fb69480d3a2f
[1/3] STEP 3/3: RUN sh /opt/common/install-system.sh ca-certificates python3 python3-venv
Setting up python3-venv (3.13.5-1) ...
--> 9a676d0d21d9
[2/3] STEP 1/4: FROM 9a676d0d21d95c4e9afdb2ecfb0a13c7e0be2580f510c44136655fbd629fff23 AS packages
[2/3] STEP 2/4: ARG INDEX_URL
--> 38bab15665a2
[2/3] STEP 3/4: COPY requirements.txt ca-bundle.crt /tmp/
--> 06edaf154d2f
[2/3] STEP 4/4: RUN CA_BUNDLE=/tmp/ca-bundle.crt sh /opt/common/install-python.sh
Resolved 1 package in 351ms
--> cca52e9b0629
[3/3] STEP 1/4: FROM 9a676d0d21d95c4e9afdb2ecfb0a13c7e0be2580f510c44136655fbd629fff23
[3/3] STEP 2/4: COPY --from=packages /opt/env /opt/env
--> 3667aa245b45
[3/3] STEP 3/4: RUN /opt/env/bin/python -c "import pynvml"
--> f07886c85121
[3/3] STEP 4/4: LABEL "org.fairlap"="probe"
[3/3] COMMIT docker.io/fairlap/probe:cpu-d305b2ba4a78
--> 2e37e255c720
Successfully tagged docker.io/fairlap/probe:cpu-d305b2ba4a78
"""
DOCKER_LOG = """\
Step 1/7 : ARG BASE_IMAGE
Step 2/7 : FROM ${BASE_IMAGE} AS system
 ---> b5f433793941
Step 3/7 : COPY common /opt/common
 ---> 9a676d0d21d9
Step 4/7 : FROM system AS packages
 ---> 9a676d0d21d9
Step 5/7 : RUN sh /opt/common/install-python.sh
 ---> Running in 0d50541c6f07
Resolved 1 package in 351ms
Removing intermediate container 0d50541c6f07
 ---> cca52e9b0629
Step 6/7 : FROM system
 ---> 9a676d0d21d9
Step 7/7 : COPY --from=packages /opt/env /opt/env
 ---> 2e37e255c720
"""


def cut_before(log, words):
    return log[: log.index(words)]


@pytest.mark.parametrize(
    ("log", "step"), [(PODMAN_LOG, "stage 2/3, step 4/4"), (DOCKER_LOG, "step 5/7")]
)
def test_both_engines_builds_are_followed(log, step):
    assert build_output.last_images_of_later_stages(log) == ["cca52e9b0629", "2e37e255c720"]
    while_installing = cut_before(log, "cca52e9b0629")
    assert build_output.progress(while_installing) == step
    assert build_output.output_of_last_step(while_installing) == ["Resolved 1 package in 351ms"]


def test_a_container_that_podman_cannot_start_is_not_blamed_on_the_network():
    cause = "cgroups in hybrid mode not supported, drop all controllers from cgroupv2"
    output = build_output.output_of_last_step(
        "[1/3] STEP 4/4: RUN sh install-system.sh ca-certificates\n"
        "error running container: from /usr/bin/crun creating container for "
        f"[/bin/sh -c sh install-system.sh ca-certificates]: {cause}\n: exit status 1\n"
    )
    assert build_output.why_not_started(output) == cause
    assert not build_output.tells_of_network_trouble(output)
    refused = ["invalid peer certificate: UnknownIssuer"]
    assert build_output.why_not_started(refused) is None
    assert build_output.tells_of_network_trouble(refused)


def test_a_failed_stage_is_removed_as_far_as_it_came_and_its_base_stays():
    for log, made in ((PODMAN_LOG, ["06edaf154d2f"]), (DOCKER_LOG, [])):
        assert build_output.last_images_of_later_stages(cut_before(log, "Resolved")) == made


@pytest.mark.parametrize(
    ("event", "error"),
    [
        ({"errorDetail": {"message": "denied\n"}}, "denied"),
        ({"errorDetail": {"message": "denied"}, "error": "older words"}, "denied"),
        ({"error": "denied"}, "denied"),
        ({"errorDetail": {"code": 1}}, "the engine gave no reason"),
        ({"stream": "error"}, None),
    ],
)
def test_an_error_is_seen_in_either_field(event, error):
    assert build_output.error_in(event) == error


def test_each_engine_is_asked_for_gpus_in_its_own_way():
    (of_podman,) = hardware.device_requests(("GPU-b",), is_podman=True)
    assert (of_podman.driver, of_podman.device_ids) == ("cdi", ["nvidia.com/gpu=all"])
    (of_docker,) = hardware.device_requests(("GPU-b",), is_podman=False)
    assert (of_docker.driver, of_docker.device_ids) == ("", ["GPU-b"])
    assert hardware.device_requests((), is_podman=True) == []
    (finding,) = gpu_findings(host(nvidia_module=True), in_docker=True, is_podman=True)
    assert "nvidia-ctk cdi generate" in finding.fix


def test_a_worker_sees_only_its_gpus_where_all_are_attached(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")
    variables = hardware.gpu_variables(("GPU-b", "GPU-a"), is_remote=False)
    assert variables["CUDA_VISIBLE_DEVICES"] == "GPU-b,GPU-a"
    assert hardware.gpu_variables(None, is_remote=False)["CUDA_VISIBLE_DEVICES"] == "1,0"


def test_a_worker_is_pinned_with_or_without_cpusets():
    placement = Placement(cpus=[2, 3], nodes=[0])
    settings = {"cpuset_cpus": "2,3", "cpuset_mems": "0"}
    assert hardware.pinned(["w"], placement, True) == (["w"], settings)
    assert hardware.pinned(["w"], placement, False) == (["taskset", "--cpu-list", "2,3", "w"], {})


CONTAINERD = {"DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]]}
RUNNING = {"run/containerd/containerd.sock": ""}
OWN_CONTAINERD = {"Containerd": {"Address": "/var/run/docker/containerd/containerd.sock"}}


@pytest.mark.parametrize(
    ("info", "files", "folder"),
    [
        ({"DriverStatus": [["Backing Filesystem", "extfs"]]}, RUNNING, "data/docker"),
        (CONTAINERD, RUNNING, "var/lib/containerd"),
        (CONTAINERD, RUNNING | {"etc/containerd/config.toml": 'root = "/big"'}, "big"),
        (CONTAINERD | OWN_CONTAINERD, RUNNING, "data/docker"),
        (CONTAINERD, {}, "data/docker"),
        (CONTAINERD | {"OperatingSystem": "Docker Desktop"}, RUNNING, None),
    ],
)
def test_the_disk_that_holds_the_images_is_measured(tmp_path, monkeypatch, info, files, folder):
    monkeypatch.setenv(hostpaths.ROOT_VARIABLE, str(tree(tmp_path, files)))
    measured = image_store.folder(info | {"DockerRootDir": "/data/docker"}, is_rootless=False)
    assert measured == (folder and tmp_path / folder)
