"""Compiles Fairlap's worker against an installed OpenNN, into this interpreter's environment.

Usage: python compile.py PREFIX. The image and the local runtime both call it. When it fails, its
last line says why.
"""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

_OLDEST_GCC = 13
_CAUSES = {
    "LTO version": "the library holds another GCC's link-time code; only that GCC can link it",
    "lto1:": "the library holds another GCC's link-time code; only that GCC can link it",
    "GLIBC": "the library was built against a newer C or C++ library than this one",
    "__isoc23": "the library was built against a newer C library than this one",
    "cannot find -l": "a library that OpenNN needs is missing (zlib and libjpeg, as a rule)",
    "CUDAToolkit": "this is a CUDA installation, and no CUDA toolkit was found",
    "CUDNN": "this is a CUDA installation, and no cuDNN 9 was found",
    "undefined reference": "the library was built with another compiler or other libraries",
}


def _compiler() -> str:
    chosen = os.environ.get("CXX")
    for name in [chosen] if chosen else ["g++", "g++-15", "g++-14", "g++-13"]:
        if path := shutil.which(name):
            version = subprocess.check_output([path, "-dumpversion"], text=True)
            if int(version.split(".")[0]) >= _OLDEST_GCC:
                return path
    sys.exit(f"OpenNN's headers need GCC {_OLDEST_GCC} or later; install one, or name it in CXX")


def _step(failure: str, *command: str | Path) -> None:
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    print(done.stdout, flush=True)
    if done.returncode == -signal.SIGILL:
        sys.exit(
            f"{failure}: it was compiled for a processor with instructions that this one lacks"
        )
    if done.returncode:
        causes = (cause for sign, cause in _CAUSES.items() if sign in done.stdout)
        sys.exit(f"{failure}: {next(causes, 'see the log')}")


def main(prefix: str) -> None:
    tools = Path(sysconfig.get_path("scripts"))
    cmake = tools / "cmake"
    with tempfile.TemporaryDirectory() as build:
        _step(
            "the OpenNN installation cannot be used",
            *(cmake, "-S", Path(__file__).parent, "-B", build, "-G", "Ninja"),
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DCMAKE_MAKE_PROGRAM={tools / 'ninja'}",
            f"-DCMAKE_CXX_COMPILER={_compiler()}",
            f"-DCMAKE_PREFIX_PATH={prefix};{sysconfig.get_path('purelib')}/nlohmann_json",
        )
        target = (cmake, "--build", build, "--target")
        _step("the OpenNN installation does not link", *target, "link-probe")
        _step("the OpenNN installation does not run", Path(build, "link-probe"))
        _step("the worker does not compile against this OpenNN", *target, "opennn-worker")
        shutil.copy(Path(build, "opennn-worker"), tools)


if __name__ == "__main__":
    main(sys.argv[1])
