import os
import re
import shutil
import subprocess
import sysconfig
from dataclasses import replace

import docker
import pytest
from hypothesis import settings

from tests.helpers import CACHE, ROOT, Cli, copy_shipped

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
# `make fuzz` asks for many examples, from a fresh seed.
FUZZING = int(os.environ.get("FAIRLAP_FUZZ_EXAMPLES", 0))
settings.register_profile("fuzz", max_examples=FUZZING or 1, deadline=None, database=None)
settings.load_profile("fuzz" if FUZZING else "seeded")


@pytest.fixture(autouse=True)
def _own_locks(tmp_path_factory, monkeypatch):
    """So that tests neither wait for a real measurement nor hold one up."""
    monkeypatch.setenv("FAIRLAP_LOCK_DIR", str(tmp_path_factory.mktemp("locks")))


@pytest.fixture
def cli(tmp_path):
    dropped = ("FAIRLAP_OPENNN", "FAIRLAP_ARGS", "CUDA_VISIBLE_DEVICES")
    env = {name: value for name, value in os.environ.items() if name not in dropped}
    (tmp_path / "work").mkdir()
    # Drawing takes seconds. The tests of the page ask for it.
    return Cli(tmp_path / "work", env | {"FAIRLAP_CACHE_DIR": str(CACHE), "FAIRLAP_CHARTS": "off"})


@pytest.fixture
def cold(cli, tmp_path):
    """With an empty cache and no engine, so that nothing can have been built."""
    cli.env |= {"FAIRLAP_CACHE_DIR": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/none"}
    cli.env |= {"CUDA_VISIBLE_DEVICES": "", "CMAKE_PREFIX_PATH": "", "CONDA_PREFIX": ""}
    return cli


@pytest.fixture
def local(cli):
    return replace(cli, flags=("--runtime", "local", "--device", "cpu"))


@pytest.fixture(scope="session")
def scripted_data(tmp_path_factory):
    """What ships, and one more framework: a folder under workloads/ and one under docker/."""
    data = copy_shipped(tmp_path_factory.mktemp("data"))
    shutil.copytree(ROOT / "tests/scripted", data / "workloads/scripted")
    for manifest in data.glob("workloads/*/manifest.yaml"):
        # Or each scripted run would time the libraries that other tests have installed.
        manifest.write_text(re.sub("^ceiling:.*", "", manifest.read_text(), flags=re.MULTILINE))
    (data / "docker/scripted").mkdir()
    dockerfile = (ROOT / "docker/probe/Dockerfile").read_text().replace("pynvml", "numpy")
    (data / "docker/scripted/Dockerfile").write_text(dockerfile)
    return data


@pytest.fixture
def scripted(cli, scripted_data):
    for race in CACHE.glob("fairlap/races/scripted-*"):
        race.unlink()
    for countdown in CACHE.glob("fairlap/compiled/scripted-*/countdown"):
        countdown.unlink()
    env = cli.env | {"FAIRLAP_DATA_DIR": str(scripted_data)}
    return replace(cli, env=env, flags=("--runtime", "local", "--runs", "2"))


@pytest.fixture(scope="session")
def engine():
    try:
        client = docker.from_env(timeout=120)
        client.ping()
    except (docker.errors.DockerException, OSError):
        if os.environ.get("FAIRLAP_TEST_NEEDS_ALL"):
            raise
        pytest.skip("no Docker engine answers")
    return client


@pytest.fixture
def containers(engine):
    """Gives the containers made since the test began, and fails a test that leaves one."""
    before = {each["Id"] for each in engine.api.containers(all=True)}

    def made():
        ours = engine.api.containers(all=True, filters={"label": "org.fairlap"})
        return [each for each in ours if each["Id"] not in before]

    yield made
    assert not made()


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """A worker on the real C++ harness, without OpenNN."""
    if not shutil.which("g++"):
        pytest.skip("no g++")
    built, sources = tmp_path_factory.mktemp("cpp") / "worker", ROOT / "workloads/opennn"
    json_headers = f"{sysconfig.get_path('purelib')}/nlohmann_json/include"
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-I", sources, "-isystem", json_headers]
    if FUZZING:
        flags += ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    files = [ROOT / "tests/cpp/echo_adapter.cpp", *sources.glob("harness/*.cpp")]
    subprocess.run(["g++", *flags, *files, "-o", built], check=True)
    return built


@pytest.fixture
def in_docker(scripted):
    return replace(scripted, flags=("--runtime", "docker", "--runs", "1"))
