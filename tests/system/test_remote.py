"""An engine on another machine: a second real one, which sees none of our files."""

import json
import os
import signal
from dataclasses import replace

import pytest

from orchestrator.store.files import host_id
from tests.helpers import (
    BRIEF,
    CACHE,
    CPU,
    PAIR,
    ROOT,
    assert_whole,
    files_under,
    named,
)
from tests.servers.daemons import free_port, until
from tests.servers.engines import FAR_NAME, FarEngine, Ssh, copy_images

pytestmark = pytest.mark.engine


@pytest.fixture(scope="module")
def far(engine, tmp_path_factory):
    with FarEngine.made([ROOT, CACHE, tmp_path_factory.getbasetemp(), "/tmp"]) as far:
        far.client = far.start()
        yield far


@pytest.fixture
def ssh(far):
    with Ssh.to(far.host) as server:
        yield server


@pytest.fixture
def afar(in_docker, engine, far):
    """With the scripted worker's images there, and its fixture here."""
    if not far.client.images.list("fairlap/scripted"):
        in_docker("run", *named("fast"), *CPU, "--results-dir", "here").ok()
        copy_images(engine, far.client, "fairlap/probe", "fairlap/scripted")
    yield replace(in_docker, flags=("--runs", "1"))
    assert far.client.containers.list(all=True) == []


def test_the_far_engine_sees_none_of_our_files(afar, far):
    by_socket = afar("run", *named("fast"), *CPU, env={"DOCKER_HOST": far.host})
    assert (by_socket.code, "cannot see Fairlap's cache" in by_socket.err) == (1, True)


@pytest.mark.parametrize("way", ["tls", "context", "ssh"])
def test_the_result_describes_the_far_machine(afar, far, ssh, tmp_path, way):
    env = far.context(tmp_path) if way == "context" else far.tls if way == "tls" else ssh.env
    done = afar("run", *named("fast", "nan"), *CPU, env=env)
    assert done.statuses == ["ok", "wrong_output"], done.err
    assert (done.manifest["host_id"], done.cells[0]["runtime"]) == (host_id(FAR_NAME), "docker")
    # Scripted turns can be shorter than a tick of the clock, too short for a utilisation.
    assert done.cells[0]["readings"]["swapped_pages"] is not None


def test_a_dropped_connection_is_resumable(afar, far, ssh):
    afar.env |= ssh.env
    process = afar.start("run", *PAIR)
    until(lambda: len(list(afar.cwd.glob("results/*/runs/*.json"))) >= 2)
    until(lambda: far.client.containers.list(filters={"status": "paused"}, sparse=True))
    ssh.drop()
    next(line for line in process.stderr if "Waiting for the Docker engine" in line)
    process.send_signal(signal.SIGINT)
    stopped = afar.end(process)
    earlier = files_under(stopped.folder / "runs")
    assert (stopped.code, f"--resume {stopped.folder}" in stopped.err) == (130, True)

    stored = files_under(stopped.folder)
    refused = afar("run", *PAIR, "--resume", "latest")
    assert (refused.code, "cannot reach the Docker engine" in refused.err) == (1, True)
    assert files_under(stopped.folder) == stored
    ssh.start()
    assert_whole(afar("run", *PAIR, "--resume", "latest"), earlier)


def test_visitors_take_turns_and_a_short_drop_costs_one_round(afar, far, ssh, tmp_path):
    first = afar.start("run", *PAIR, env=ssh.env)
    until(lambda: far.client.containers.list(filters={"status": "paused"}, sparse=True))
    ssh.drop()
    ssh.start()
    until(lambda: list(afar.cwd.glob("results/*/runs/*-r002.json")))
    second = afar.start("run", *named("fast"), *CPU, env=far.tls)
    assert f"process {first.pid}" in next(line for line in second.stderr if "measured by" in line)
    before, after = afar.end(first), afar.end(second).ok()
    earlier, later = (
        [json.loads(text) for text in files_under(done.folder / "runs").values()]
        for done in (before, after)
    )
    assert {run["round"] for run in earlier if run["status"] != "ok"} == {1}
    assert max(run["ended"] for run in earlier) < min(run["started"] for run in later)


def test_an_engine_out_of_reach_is_one_message_and_nothing_is_measured_here(cli, far, ssh):
    for env, words in (
        ({"DOCKER_HOST": f"tcp://127.0.0.1:{free_port()}"}, "the connection was refused"),
        ({"DOCKER_HOST": far.tls["DOCKER_HOST"]}, "it wants TLS"),
        (far.tls | {"DOCKER_CERT_PATH": str(cli.cwd)}, "Check DOCKER_CERT_PATH"),
        (ssh.env | {"DOCKER_HOST": "ssh://nobody@lab"}, "ssh://nobody@lab"),
        ({"DOCKER_HOST": "", "DOCKER_CONTEXT": "none"}, "no Docker context 'none'"),
    ):
        refused = cli("run", env=env)
        (message,) = refused.err.splitlines()
        assert (refused.code, words in message) == (1, True), message
        assert list(cli.cwd.glob("results/*")) == []


def test_clean_removes_our_copies_from_the_engine_and_no_other_visitors(afar, far):
    afar("run", *named("fast"), *CPU, env=far.tls).ok()
    kept = {volume.name for volume in far.client.volumes.list()}
    afar("clean", env=far.tls | {"FAIRLAP_CACHE_DIR": str(afar.cwd)}).ok()
    assert {volume.name for volume in far.client.volumes.list()} == kept
    assert far.client.images.list("fairlap/scripted") == []
    afar("clean", "--frameworks", "scripted", env=far.tls).ok()
    (removed,) = kept - {volume.name for volume in far.client.volumes.list()}
    assert removed.startswith("fairlap-scripted-")


@pytest.mark.frameworks
def test_a_fixture_a_conversion_and_a_trace_travel_by_ssh(small, engine, containers):
    """On the first engine, which has the frameworks' images."""
    # A seed of its own, so that the fixture is not in the cache.
    flags = ("--frameworks", "onnxruntime", "--device", "cpu", "--seed", os.getpid(), "--profile")
    with Ssh.to(os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")) as server:
        done = small("run", *flags, *BRIEF, env=server.env).ok()
    assert "Making the fixture" in done.err
    assert done.cells[0]["output_error"] < 1e-4
    assert list(done.folder.glob("profiles/*"))


@pytest.mark.long
def test_the_main_job(cli, engine, far, ssh):
    """The far engine builds its own images."""
    copy_images(engine, far.client, *filter(None, [os.environ.get("FAIRLAP_BASE_IMAGE")]))
    variables = {
        "FAIRLAP_CACHE_DIR": str(cli.cwd),
        "FAIRLAP_OPENNN": os.environ.get("FAIRLAP_OPENNN", ""),
    }
    done = cli("run", env=ssh.env | variables).ok()
    print(done.out)
    assert done.statuses == ["ok" if variables["FAIRLAP_OPENNN"] else "unavailable", "ok", "ok"]
    assert done.manifest["host_id"] == host_id(FAR_NAME)
