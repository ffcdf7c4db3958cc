"""Linking a user's library, in OpenNN's real locked environment. The libraries are stand-ins."""

import os
import re
import shutil
import subprocess
import zlib

import pytest

from orchestrator.runtimes import installation, locks, uv_tool
from orchestrator.runtimes.network import Network
from tests.helpers import ROOT, tree
from tests.unit.test_installation import compile_library, configure, find
from workloads.opennn import toolchain

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="no g++")
WORKER = ROOT / "workloads/opennn"
MAIN = "void work(); int main() { work(); }"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder, network = tmp_path_factory.mktemp("env"), Network(None, None, None, {})
    lock = locks.shipped_file("opennn", "cpu")
    for arguments in (
        ("venv", "--no-project", folder),
        ("pip", "sync", "--require-hashes", "--python", folder, lock),
    ):
        done = uv_tool.run(network, *map(str, arguments))
        assert done.returncode == 0, done.stderr
    return folder / "bin/python"


def link_probe(python, build, tmp_path, **variables):
    """Has the worker's own script link a program against the library in `build`."""
    prefix = installation.as_one_prefix(find(build), tmp_path / "prefix").prefixes[0]
    lines = [
        "cmake_minimum_required(VERSION 3.21)",
        "project(test LANGUAGES CXX)",
        f"include({WORKER}/use_opennn.cmake)",
        "add_executable(link-probe main.cpp)",
        "target_link_libraries(link-probe opennn)",
    ]
    project = tree(tmp_path / "project", {"CMakeLists.txt": "\n".join(lines), "main.cpp": MAIN})
    command = [
        python,
        WORKER / "compile.py",
        prefix,
        "--project",
        project,
        "--target",
        "link-probe",
    ]
    subprocess.run(command, env=os.environ | variables, check=True)
    return python.with_name("link-probe")


@pytest.mark.long
def test_a_distributions_link_time_code_links_with_a_downloaded_gcc(python, tmp_path):
    if int(toolchain.output("g++", "-dumpversion").split(".")[0]) < toolchain.OLDEST_GCC:
        pytest.skip("this g++ is too old for OpenNN")
    build = configure(tmp_path / "machine")
    compile_library(build / "opennn/libopennn.a", "-flto")
    # No compiler is on this PATH.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/uname").symlink_to(shutil.which("uname"))
    program = link_probe(python, build, tmp_path, PATH=str(tmp_path / "bin"), CXX="")
    assert b"conda-forge" in program.read_bytes()
    assert subprocess.run([program], check=False).returncode == 0
    assert not (python.parents[1] / "toolchain/bin").exists()


def test_link_time_code_is_recompressed_with_zlib(python, tmp_path):
    archive = compile_library(tmp_path / "libopennn.a", "-flto")
    script = (
        "import sys; from pathlib import Path; from workloads.opennn.recompress import for_zlib;"
        "print(for_zlib(Path(sys.argv[1]), Path(sys.argv[2]), 'gcc-ar'), end='')"
    )
    copy = subprocess.check_output([python, "-c", script, archive, tmp_path / "new"], cwd=ROOT)
    sections = subprocess.check_output(["readelf", "-SW", copy], text=True)
    place = re.search(r"\.gnu\.lto_\.decls\S+ +PROGBITS +\w+ (\w+) (\w+)", sections)
    start, size = (int(number, 16) for number in place.groups())
    member = subprocess.check_output(["ar", "p", copy])
    assert b"_Z4workv" in zlib.decompress(member[start : start + size])


def test_a_shared_library_runs_without_its_build_machines_folders(python, tmp_path):
    machine = tmp_path / "machine"
    needed = [compile_library(machine / "lib" / n) for n in ("libjpeg.so.8", "libcuda.so.1")]
    build = configure(machine, JPEG_LIBRARY_RELEASE=machine / "lib/libjpeg.so")
    flags = f"-Wl,--no-as-needed,-rpath,{machine}/lib"
    compile_library(build / "opennn/libopennn.so.8", flags, *needed)
    program = link_probe(python, build, tmp_path, CXX="g++")
    shutil.rmtree(machine)
    # The image lists this folder in ld.so.conf.
    env = {"LD_LIBRARY_PATH": str(python.parents[1] / "lib/no-driver")}
    assert subprocess.run([program], env=env, check=False).returncode == 0
