"""Reading a user's OpenNN. The libraries here are tiny stand-ins, compiled by the system's g++."""

import os
import platform
import shutil
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.domain.work import CellError, Contender
from orchestrator.measure import obstacles
from orchestrator.measure.environments import WorkerEnvironments
from orchestrator.runtimes import installation, library
from orchestrator.runtimes.local.runtime import LocalRuntime
from orchestrator.runtimes.network import Network
from orchestrator.runtimes.recipes import Pins, RecipeResolver
from orchestrator.runtimes.runtime import Workspace
from orchestrator.store import hostpaths
from orchestrator.store.cache import Cache
from tests.helpers import tree
from tests.unit.samples import CATALOG, GPU, host
from workloads.opennn import toolchain
from workloads.opennn.needs import Needs

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="no g++")
OPENNN = CATALOG.frameworks["opennn"]
CUDA_13 = ["__cudaRegisterFatBinary", "cudaGetDeviceProperties"]
CUDA_12 = ["__cudaRegisterFatBinary", "cudaGetDeviceProperties_v2"]


def fatbin(*codes):
    """nvcc's container for GPU code, as nvcc 13.0 writes it, with 8 bytes for each code."""
    kinds = {"compute": 1, "sm": 2}
    entries = b"".join(
        struct.pack("<H2xIQ12xI40x", kinds[kind], 64, 8, int(gpu))
        for kind, gpu in (code.split("_") for code in codes)
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def compile_library(file, *flags, calls=(), gpu_code=()):
    source = "".join(f'extern "C" void {name}();' for name in calls)
    source += f"void work() {{ {''.join(f'{name}();' for name in calls)} }}"
    if gpu_code:
        source += f"unsigned char code[] = {{ {','.join(map(str, fatbin(*gpu_code)))} }};"
    file.parent.mkdir(parents=True, exist_ok=True)
    is_archive = file.suffix == ".a"
    output = file.with_name("part.o") if is_archive else file
    kind = ["-c"] if is_archive else ["-shared", "-fPIC", f"-Wl,-soname,{file.name}"]
    command = ["g++", *kind, "-x", "c++", "-", "-x", "none", *flags, "-o", output]
    subprocess.run(command, input=source.encode(), check=True)
    if is_archive:
        subprocess.run(["ar", "rc", file, output], check=True)
    return file


def configure(root, seen_as=None, **entries):
    """A source folder and a build folder beside it, as CMake leaves them before the build."""
    seen_as = seen_as or root
    entries = {
        "CMAKE_CACHEFILE_DIR": seen_as / "build",
        "CMAKE_CXX_COMPILER": "/opt/gcc/bin/g++",
        "opennn_library_SOURCE_DIR": seen_as / "source/opennn",
        "Eigen3_SOURCE_DIR": seen_as / "build/_deps/eigen-src",
    } | entries
    files = {
        "source/CMakeLists.txt": "",
        "source/opennn/standard_networks.h": "class ResNet",
        "source/opennn/layer.cpp": "",
        "build/CMakeCache.txt": "".join(f"{k}:STATIC={v}\n" for k, v in entries.items() if v),
        "build/opennn/OpenNNConfigVersion.cmake": 'set(PACKAGE_VERSION "8.0.1")',
        "build/_deps/eigen-src/Eigen/Version": "",
        "build/_deps/eigen-src/doc/Manual.dox": "",
    }
    return tree(root, files) / "build"


def find(folder):
    return installation.find(OPENNN, OPENNN.installation, str(folder))


def test_a_default_build_folder_becomes_a_prefix_that_names_its_gcc(tmp_path):
    build = configure(tmp_path)
    compile_library(build / "opennn/libopennn.a", "-flto", "-fno-fat-lto-objects")
    prefix = tmp_path / "prefix"
    brought = installation.as_one_prefix(find(build), prefix)
    assert sorted(brought.files) == [
        "include/eigen3/Eigen/Version",
        "include/opennn/standard_networks.h",
        "lib/libopennn.a",
        "needs.json",
    ]
    assert all((prefix / name).is_file() for name in brought.files)
    needs = Needs.read(prefix)
    assert ".".join(map(str, needs.gcc)) == toolchain.output("g++", "-dumpfullversion")
    assert (needs.link_time_code, needs.is_shared, needs.is_clang) == (True, False, False)
    assert (needs.version, needs.compiler) == ("8.0.1", "/opt/gcc/bin/g++")
    assert brought.flavour() == "cpu"


@pytest.mark.parametrize("build_type", ["Debug", "Release", "RelWithDebInfo"])
def test_a_debug_build_is_told_from_an_optimised_one(tmp_path, build_type):
    build = configure(tmp_path, CMAKE_BUILD_TYPE=build_type)
    compile_library(build / "opennn/libopennn.a")
    assert find(build).needs["is_debug"] == (build_type == "Debug")


def test_a_shared_build_brings_the_libjpeg_that_it_loads(tmp_path):
    jpeg = compile_library(tmp_path / "elsewhere/libjpeg.so.8")
    build = configure(tmp_path, JPEG_LIBRARY_RELEASE=jpeg.with_name("libjpeg.so"))
    os.utime(compile_library(build / "opennn/libopennn.a"), (0, 0))
    shared = build / "opennn/libopennn.so.8"
    compile_library(shared, "-Wl,--no-as-needed", jpeg, calls=["cblas_sgemm", "abort"])
    brought = find(build)
    assert {name: file for name, file in brought.files.items() if name.startswith("lib/")} == {
        "lib/libopennn.so.8": shared,
        "lib/libjpeg.so.8": jpeg,
    }
    assert brought.flavour() == "cpu-mkl"
    assert (2,) < brought.library.glibc <= tuple(map(int, platform.libc_ver()[1].split(".")))


def test_under_compose_a_moved_build_folder_finds_its_headers_on_the_host(tmp_path, monkeypatch):
    build = configure(tmp_path / "home", seen_as=Path("/home"))
    compile_library(build / "opennn/libopennn.a")
    build.rename(tmp_path / "home/moved")
    monkeypatch.setenv(hostpaths.ROOT_VARIABLE, str(tmp_path))
    files = find("/home/moved").files
    assert files["include/opennn/standard_networks.h"].is_relative_to(tmp_path / "home/source")
    assert files["include/eigen3/Eigen/Version"].is_relative_to(tmp_path / "home/moved")


def test_a_build_on_an_installed_eigen_takes_that_one(tmp_path):
    eigen = tree(tmp_path / "eigen", {"include/eigen3/Eigen/Version": ""})
    build = configure(tmp_path, Eigen3_SOURCE_DIR=None, Eigen3_DIR=eigen / "share/eigen3/cmake")
    compile_library(build / "opennn/libopennn.a")
    assert find(build).files["include/eigen3/Eigen/Version"].is_relative_to(eigen)


def test_a_second_build_takes_the_eigen_that_the_first_fetched(tmp_path):
    fetched = configure(tmp_path / "first") / "_deps"
    targets = f'INTERFACE_INCLUDE_DIRECTORIES "{fetched}/eigen-src"'
    tree(fetched, {"eigen-build/Eigen3Targets.cmake": targets})
    found = {"Eigen3_SOURCE_DIR": None, "Eigen3_DIR": fetched / "eigen-build"}
    build = configure(tmp_path / "second", **found)
    compile_library(build / "opennn/libopennn.a")
    assert find(build).files["include/eigen3/Eigen/Version"].is_relative_to(fetched)


def test_a_prefix_is_read_as_a_build_folder_is(tmp_path):
    files = {
        "lib64/cmake/OpenNN/OpenNNConfig.cmake": "",
        "include/opennn/standard_networks.h": "class ResNet",
        "include/eigen3/Eigen/Version": "",
    }
    compile_library(tree(tmp_path, files) / "lib64/libopennn.a", calls=CUDA_12)
    brought = find(tmp_path)
    assert (brought.needs["library"], brought.flavour()) == ("lib64/libopennn.a", "cuda")
    assert not brought.library.link_time_code


def test_each_wrong_folder_is_told_its_fix(tmp_path):
    build = configure(tmp_path)
    with pytest.raises(UsageError, match=r"it is a source folder; build OpenNN"):
        find(tmp_path / "source")
    with pytest.raises(UsageError, match=r"holds no libopennn yet; finish the build"):
        find(build)
    compile_library(build / "opennn/libopennn.a")
    (tmp_path / "source/opennn/standard_networks.h").write_text("")
    with pytest.raises(UsageError, match=r"no opennn::ResNet; the supported commit"):
        find(build)
    shutil.rmtree(tmp_path / "source")
    with pytest.raises(UsageError, match=rf"no longer in {tmp_path}/source/opennn; put that"):
        find(build)
    with pytest.raises(UsageError, match=r"is not OpenNN's; give OpenNN's build folder"):
        find(configure(tmp_path / "other", opennn_library_SOURCE_DIR=None))


@pytest.fixture
def order(tmp_path):
    def ordered(framework, capability=(8, 9), architecture="x86_64", driver="580.1", **contents):
        build = configure(tmp_path)
        compile_library(build / "opennn/libopennn.a", **contents)
        workshop = Workspace(Cache(), tmp_path, Network(None, None, None, {}), Progress())
        cookbook = RecipeResolver(workshop.cache, workshop.network, workshop.progress, {}, Pins())
        local = LocalRuntime(workshop)
        sites = WorkerEnvironments(CATALOG, Options(opennn=str(build)), cookbook, local, local)
        gpus = [GPU | {"capability": capability}]
        machine = host(gpus=gpus, driver=driver, architecture=architecture)
        contender = Contender(name="", framework=framework, version=None, path="", named=True)
        return sites.order(contender, "cuda:0", machine)

    return ordered


@pytest.mark.parametrize(
    ("calls", "code", "capability", "key", "cudnn_is_newest"),
    [
        (CUDA_13, "sm_86", (8, 9), "opennn-cuda13", True),
        ([*CUDA_13, "sgemm_direct"], "compute_80", (12, 0), "opennn-cuda13-mkl", True),
        (CUDA_12, "sm_75", (7, 5), "opennn-cuda", True),
        (CUDA_12, "sm_70", (7, 0), "opennn-cuda-volta", False),
    ],
)
def test_the_library_and_the_gpu_choose_the_environment(
    order, calls, code, capability, key, cudnn_is_newest
):
    recipe = order("opennn", capability, calls=calls, gpu_code=[code]).recipe
    assert recipe.key == key
    assert recipe.base_image.startswith(f"nvidia/cuda:{13 if '13' in key else 12}.")
    rivals = max(order(name).recipe.cudnn for name in ("pytorch", "tensorflow", "onnxruntime"))
    assert recipe.cudnn >= rivals if cudnn_is_newest else recipe.cudnn == (9, 10)


@pytest.mark.parametrize(
    ("framework", "facts", "reason"),
    [
        ("opennn", {}, "built without CUDA"),
        (
            "opennn",
            {"calls": CUDA_13, "gpu_code": ["sm_75", "sm_90", "compute_90"]},
            "code for compute_90, sm_75, sm_90 only.*CMAKE_CUDA_ARCHITECTURES=89",
        ),
        ("opennn", {"calls": CUDA_13, "driver": "570.1"}, "driver 580.*with an older CUDA"),
        ("opennn", {"calls": CUDA_12, "capability": (6, 1)}, "needs compute capability 7.0"),
        ("tensorflow", {"capability": (7, 0)}, r"cuDNN 9\.\d+ no longer supports"),
        ("tensorflow", {"architecture": "aarch64"}, "for aarch64 are built without CUDA"),
        ("onnxruntime", {"capability": (10, 0)}, r"no GPU code .*capability 10\.0"),
    ],
)
def test_what_cannot_run_on_a_gpu_is_unavailable_before_any_build(order, framework, facts, reason):
    with pytest.raises(CellError, match=reason) as caught:
        order(framework, **facts)
    assert caught.value.status == "unavailable"


def test_their_neighbours_pass_those_gates(order):
    assert order("tensorflow", (7, 5)).recipe.cuda == 12
    assert order("onnxruntime", (12, 0)).recipe.cuda == 13
    assert order("pytorch", (9, 0), "aarch64").recipe.cuda == 13


def test_what_does_not_suit_the_image_is_told_its_fix(order, tmp_path):
    recipe, machine = order("pytorch").recipe, host(architecture=platform.machine())
    suitable = library.read(compile_library(tmp_path / "libopennn.so", calls=["abort"]))
    clangs = library.read(compile_library(tmp_path / "clang.so", calls=["__kmpc_fork_call"]))
    newer = replace(suitable, glibc=(2, 43))

    def obstacle(compiled, recipe=recipe):
        return obstacles.in_image(OPENNN, compiled, recipe, machine)

    assert obstacle(suitable) is None
    assert "build it with GCC" in obstacle(clangs)
    assert "needs glibc 2.43, and the image has 2.39" in obstacle(newer)
    assert obstacle(newer, replace(recipe, base_image="ubuntu:26.04")) is None
    assert "built for macOS" in obstacle(replace(suitable, platform="macOS"))


@pytest.mark.parametrize(
    ("gcc", "link_time_code", "releases"),
    [
        ([14, 2, 0], True, [(14, 2), (14,)]),
        ([15, 1, 1], True, [(15, 1), (15, 2), (15,)]),
        ([14, 2, 0], False, [(14,), ()]),
        ([], False, [()]),
    ],
)
def test_link_time_code_asks_for_its_own_gcc_release(gcc, link_time_code, releases):
    needs = Needs("", gcc=gcc, link_time_code=link_time_code)
    assert toolchain.wanted_releases(needs) == releases
