"""What a compiled library says of itself: its compiler, and what it needs to link and run.

The bytes are searched rather than parsed, which reads an archive, link-time code and a shared
library alike, and needs no binutils on the host.
"""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_ELF = b"\x7fELF\x02\x01\x01"
_ELF_MACHINES = {21: "ppc64le", 62: "x86_64", 183: "aarch64"}
# A member of an archive that is LLVM's link-time code.
_LLVM_BITCODE = b"`\nBC\xc0\xde"
# nvcc's container for GPU code begins with a magic number, its version and its header's size.
_FATBIN = struct.pack("<IHH", 0xBA55ED50, 1, 16)
# An entry in it has its kind, the sizes of its header and its code, and the GPU that it is for.
_FATBIN_ENTRY = struct.Struct("<H2xIQ12xI")
_GPU_CODE_KINDS = {1: "compute", 2: "sm"}
# Eigen turns on MKL's direct calls, whose header renames cblas_sgemm to sgemm_direct.
_MKL_CALL = re.compile(rb"(?:cblas_s[a-z]+|sgemm_direct)\0")


@dataclass(frozen=True)
class Library:
    # As `uname -m` has it, or "macOS"; None if the file does not say.
    platform: str | None
    is_shared: bool
    # The GCC release that compiled it; empty if it does not say.
    gcc: tuple[int, ...]
    is_clang: bool
    link_time_code: bool
    # The next two are known only for a shared library. `glibc` is the newest version whose
    # functions it calls. `sonames` has its own soname and those of the libraries that it loads.
    glibc: tuple[int, ...]
    sonames: tuple[str, ...]
    mkl: bool
    cuda_major: int | None
    # Such as sm_89 for machine code, and compute_89 for PTX.
    gpu_code: tuple[str, ...]


def _versions(pattern: bytes, content: bytes) -> list[tuple[int, ...]]:
    return [tuple(map(int, parts)) for parts in re.findall(pattern, content)]


def _platform(content: bytes) -> str | None:
    if (header := content.find(_ELF)) >= 0:
        return _ELF_MACHINES.get(int.from_bytes(content[header + 18 : header + 20], "little"))
    return "macOS" if b"__.SYMDEF" in content[:100] else None


def _gcc(content: bytes) -> tuple[int, ...]:
    releases = _versions(rb"GCC: \([^\0]{0,100}?\) (\d+)\.(\d+)\.(\d+)", content)
    # The system's start-up code, which another GCC may have compiled, comes first in a shared
    # library. So of two that are equally frequent, the later one is the library's own.
    return Counter(reversed(releases)).most_common(1)[0][0] if releases else ()


def _gpu_code(content: bytes) -> Iterator[tuple[str, int]]:
    for container in re.finditer(re.escape(_FATBIN) + b"(.{8})", content, re.DOTALL):
        offset = container.end()
        end = min(offset + int.from_bytes(container[1], "little"), len(content))
        while offset + _FATBIN_ENTRY.size <= end:
            kind, header_size, code_size, gpu = _FATBIN_ENTRY.unpack_from(content, offset)
            if kind in _GPU_CODE_KINDS:
                yield _GPU_CODE_KINDS[kind], gpu
            offset += max(header_size, _FATBIN_ENTRY.size) + code_size


def _cuda_major(content: bytes, shared: bytes) -> int | None:
    # The first mention is the one that it was linked to. cuDNN's frontend names others later on.
    if loaded := re.search(rb"\0libcudart\.so\.(\d+)\0", shared):
        return int(loaded[1])
    if b"__cudaRegisterFatBinary" not in content:
        return None
    # An archive names no runtime. CUDA 12's headers rename this function, and CUDA 13's do not.
    return 12 if b"cudaGetDeviceProperties_v2" in content else 13


def read(file: Path) -> Library:
    content = file.read_bytes()
    is_shared = content.startswith(_ELF)
    shared = content if is_shared else b""
    sonames = re.findall(rb"\0(lib[\w+-]+\.so(?:\.\d+)*)(?=\0)", shared)
    return Library(
        platform=_platform(content),
        is_shared=is_shared,
        gcc=_gcc(content),
        # Clang compiles a parallel loop into a call of this function.
        is_clang=_LLVM_BITCODE in content or b"__kmpc_fork_call" in content,
        link_time_code=not is_shared and (b".gnu.lto_" in content or _LLVM_BITCODE in content),
        glibc=max(_versions(rb"GLIBC_(\d+)\.(\d+)", shared), default=()),
        sonames=tuple(dict.fromkeys(soname.decode() for soname in sonames)),
        mkl=bool(_MKL_CALL.search(content)),
        cuda_major=_cuda_major(content, shared),
        gpu_code=tuple(f"{kind}_{gpu}" for kind, gpu in sorted(set(_gpu_code(content)))),
    )
