"""Compiles Fairlap's worker against the user's OpenNN, into this interpreter's environment.

The image and the local runtime both call it, with the prefix that the orchestrator put together
from the user's build folder or installation. When it fails, its last line says why.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from workloads.opennn import recompress, toolchain
from workloads.opennn.needs import Needs

_WORKER = "opennn-worker"
_TOOLS = Path(sysconfig.get_path("scripts"))
_PACKAGES = Path(sysconfig.get_path("purelib"))
# A shared OpenNN is copied here, so that the user's next build cannot change what is measured.
_SHARED_LIBRARIES = Path(sys.prefix, "lib/opennn")
# The image looks here last, so the real driver wins wherever one is attached.
_DRIVER_STAND_IN = Path(sys.prefix, "lib/no-driver")

_OTHER_GCC = "the library holds another GCC's link-time code; only that GCC can link it"
_CAUSES = {
    "LTO version": _OTHER_GCC,
    "lto1:": _OTHER_GCC,
    "GLIBC": "the library was built against a newer C or C++ library than this one",
    "__isoc23": "the library was built against a newer C library than this one",
    "z, opennn_zlib": "zlib's development files are missing; install them",
    "jpeg, opennn_jpeg": "libjpeg's development files are missing; install them",
    "cannot open shared object": "a library that it loads is missing; the log names it",
    "undefined reference": "the library was built with another compiler or other libraries",
}


class StepError(Exception):
    def __init__(self, failure: str, cause: str) -> None:
        super().__init__(f"{failure}: {cause}")
        self.cause = cause


def _step(failure: str, *command: str | Path) -> None:
    searched = filter(None, (os.environ.get("LD_LIBRARY_PATH"), str(_DRIVER_STAND_IN)))
    done = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=os.environ | {"LD_LIBRARY_PATH": ":".join(searched)},
        check=False,
    )
    print(done.stdout, flush=True)
    if done.returncode == -signal.SIGILL:
        raise StepError(
            failure,
            "it was compiled for a processor with instructions that this one lacks; build it on "
            "this machine",
        )
    if done.returncode:
        causes = (cause for sign, cause in _CAUSES.items() if sign in done.stdout)
        raise StepError(failure, next(causes, "see the log"))


def _empty_library(compiler: str, file: Path) -> Path:
    """Builds an empty library, to satisfy a shared library that asks for this soname."""
    file.parent.mkdir(parents=True, exist_ok=True)
    arguments = ("-shared", "-x", "c++", os.devnull, f"-Wl,-soname,{file.name}", "-o", file)
    _step("the compiler does not work", compiler, *arguments)
    return file


def _mkl(needs: Needs) -> Path | None:
    return max(Path(sys.prefix).glob("lib/libmkl_rt.so.*")) if needs.mkl else None


def _libraries(prefix: Path, needs: Needs, compiler: str, build: Path) -> list[Path]:
    """OpenNN's own file, and for a shared one those that came with it or stand in for others."""
    if needs.link_time_code and toolchain.is_downloaded(compiler):
        archiver = compiler.removesuffix("g++") + "gcc-ar"
        return [recompress.for_zlib(prefix / needs.library, build / "recompressed", archiver)]
    if not needs.is_shared:
        return [prefix / needs.library]
    _SHARED_LIBRARIES.mkdir(parents=True, exist_ok=True)
    libraries, mkl = [], _mkl(needs)
    for soname in needs.sonames:
        if (brought := (prefix / needs.library).with_name(soname)).exists():
            libraries.append(Path(shutil.copyfile(brought, _SHARED_LIBRARIES / soname)))
        elif mkl and soname.startswith("libmkl_rt.") and soname != mkl.name:
            # Every release of MKL has the same BLAS functions, under another soname.
            libraries.append(_empty_library(compiler, _SHARED_LIBRARIES / soname))
        elif soname == "libcuda.so.1":
            _empty_library(compiler, _DRIVER_STAND_IN / soname)
    return libraries


def _definitions(prefix: Path, needs: Needs, compiler: str, build: Path) -> dict[str, object]:
    wheels = [*sorted(_PACKAGES.glob("nvidia/*")), _PACKAGES / "nlohmann_json", sys.prefix]
    downloaded = [toolchain.DOWNLOADED] if toolchain.is_downloaded(compiler) else []
    cpp_library = Path(toolchain.output(compiler, "-print-file-name=libstdc++.so")).resolve()
    # A compiler that is not the system's has a C++ library of its own, which may be newer.
    is_systems = cpp_library.is_relative_to("/usr/lib") or cpp_library.is_relative_to("/usr/lib64")
    run_paths = [folder / "lib" for folder in downloaded] or [cpp_library.parent]
    return {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_MAKE_PROGRAM": _TOOLS / "ninja",
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_CXX_SCAN_FOR_MODULES": False,
        "CMAKE_PREFIX_PATH": [prefix, *wheels, *downloaded],
        "CMAKE_LIBRARY_PATH": [(prefix / needs.library).parent, *needs.library_folders],
        "CMAKE_BUILD_RPATH": [] if is_systems else run_paths,
        "OPENNN_VERSION": needs.version,
        "OPENNN_LIBRARIES": _libraries(prefix, needs, compiler, build),
        "OPENNN_IS_DEBUG": needs.is_debug,
        "OPENNN_IS_SHARED": needs.is_shared,
        "OPENNN_LINK_TIME_CODE": needs.link_time_code,
        "OPENNN_MKL_LIBRARY": _mkl(needs) or "",
        "OPENNN_CUDA_MAJOR": needs.cuda_major or "",
    }


def _configure(project: Path, build: Path, definitions: dict[str, object]) -> None:
    arguments = [
        f"-D{name}={';'.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in definitions.items()
    ]
    command = (_TOOLS / "cmake", "-S", project, "-B", build, "-G", "Ninja")
    _step("the OpenNN installation cannot be used", *command, *arguments)


def _build(failure: str, build: Path, target: str) -> None:
    _step(failure, _TOOLS / "cmake", "--build", build, "--target", target)


def _choose_compiler(prefix: Path, project: Path, build: Path, use_apt: bool) -> None:
    """Leaves `build` configured with the first compiler that can link the library."""
    needs = Needs.read(prefix)
    for compiler in toolchain.compilers(needs, use_apt):
        shutil.rmtree(build)
        build.mkdir()
        _configure(project, build, _definitions(prefix, needs, compiler, build))
        try:
            _build("the OpenNN installation does not link", build, "link-probe")
        except StepError as error:
            if error.cause != _OTHER_GCC:
                raise
        else:
            return
    release = ".".join(map(str, toolchain.wanted_releases(needs)[0]))
    raise StepError(
        "the OpenNN installation does not link",
        f"it needs GCC {release or f'{toolchain.OLDEST_GCC} or later'}, and none that can link it "
        "was found; if a download failed, see --ca-bundle, --proxy and FAIRLAP_CONDA_CHANNEL, or "
        "else build it shared or without link-time optimisation",
    )


def main(
    prefix: str, use_apt: bool = False, project: Path = Path(__file__).parent, target: str = _WORKER
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        build = Path(folder)
        try:
            _choose_compiler(Path(prefix), project, build, use_apt)
            _build("the worker does not compile against this OpenNN", build, target)
            toolchain.remove_download()
            if target == _WORKER:
                _step("the OpenNN installation does not run", build / target, "--self-test")
        except StepError as error:
            sys.exit(str(error))
        shutil.copy(build / target, _TOOLS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    parser.add_argument("--use-apt", action="store_true", help="install system packages if need be")
    parser.add_argument("--project", type=Path, default=Path(__file__).parent)
    parser.add_argument("--target", default=_WORKER, help="the project's program to build")
    main(**vars(parser.parse_args()))
