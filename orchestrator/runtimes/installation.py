"""A library that the user brings, already built: finding its files and telling which it is.

It comes as a CMake build folder or as an installation. Either way its files are listed by the place
that they have under a prefix, so that what compiles the worker knows only that one layout.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.domain.catalog import BuildFolderSpec, Framework, InstallationSpec, Package, Sign
from orchestrator.domain.errors import UsageError
from orchestrator.runtimes import library
from orchestrator.runtimes.build_folder import CACHE_FILE, BuildFolder
from orchestrator.runtimes.library import Library
from orchestrator.runtimes.network import CONDA_CHANNEL_VARIABLE
from orchestrator.store import hostpaths
from orchestrator.store.files import digest, file_digest

_SYSTEM_LIBRARIES = ("/usr/local/lib", "/usr/lib/{platform}-linux-gnu", "/usr/lib64", "/usr/lib")


@dataclass(frozen=True)
class Installation:
    # The library's own prefix first, then the prefixes of its dependencies.
    prefixes: tuple[Path, ...]
    # The files, by their path under a prefix.
    files: dict[str, Path]
    library_sha256: str
    sha256: str
    cuda: bool
    compile: str
    library: Library | None = None
    # What the script named in `compile` is told; workloads/opennn/needs.py describes it.
    needs: dict[str, object] = field(default_factory=dict)

    def flavour(self, for_volta: bool = False) -> str:
        """The name of the environment that has the CUDA and MKL that it was built with."""
        parts = ["cuda" if self.cuda else "cpu"]
        if self.library and self.library.cuda_major not in (None, 12):
            parts = [f"cuda{self.library.cuda_major}"]
        elif self.cuda and for_volta:
            parts.append("volta")
        if self.library and self.library.mkl:
            parts.append("mkl")
        return "-".join(parts)


@dataclass
class _Contents:
    """What has been found so far."""

    # The library's place under a prefix.
    library: str
    files: dict[str, Path]
    prefixes: list[Path]
    # The packages whose files are still to be found under a prefix.
    packages: list[Package]
    # The host's paths of the compiler, and of the packages and libraries that the build found.
    compiler: Path | None = None
    found_by_build: list[Path] = field(default_factory=list)
    is_debug: bool = False


class _UnusableError(Exception):
    """Says what is wrong with the folder that the user gave, and what to do."""


def _has_sign(prefix: Path, sign: Sign) -> bool:
    return any(sign.holds.encode() in path.read_bytes() for path in prefix.glob(sign.file))


def _prefix_holding(package: Package, prefixes: list[Path]) -> Path | None:
    return next((prefix for prefix in prefixes if any(prefix.glob(package.marker))), None)


def _search_prefixes() -> list[Path]:
    listed = [os.environ.get(name, "") for name in ("CMAKE_PREFIX_PATH", "CONDA_PREFIX")]
    names = [*":".join(listed).split(":"), "/usr/local", "/usr"]
    return [hostpaths.reach(name) for name in names if name]


def _files(folder: Path, patterns: Iterable[str]) -> Iterator[tuple[Path, Path]]:
    """Each file's name under the folder, and where this process can read it."""
    for path in (path for pattern in patterns for path in sorted(folder.glob(pattern))):
        if (target := hostpaths.followed(path) if path.is_symlink() else path).is_file():
            yield path.relative_to(folder), target


def _in_prefix(prefix: Path, spec: InstallationSpec) -> _Contents:
    package = spec.packages[0]
    name, file = next(_files(prefix, [spec.library]), (None, None))
    if file and _prefix_holding(package, [prefix]):
        return _Contents(str(name), {str(name): file}, [prefix], spec.packages)
    if (prefix / "CMakeLists.txt").exists():
        raise _UnusableError(
            f"it is a source folder; build {package.name} as its README says, and give the build "
            f"folder, which holds {CACHE_FILE}"
        )
    raise _UnusableError(
        f"it has no {CACHE_FILE}, and no {Path(package.marker).name} or no library; give the "
        f"folder that {package.name} was built in, or the prefix that it is installed in"
    )


def _in_build_folder(folder: Path, spec: InstallationSpec, layout: BuildFolderSpec) -> _Contents:
    build, title = BuildFolder(folder), spec.packages[0].name
    if not build.host_path(layout.headers[0].entry):
        raise _UnusableError(f"its {CACHE_FILE} is not {title}'s; give {title}'s build folder")
    built = list(_files(folder, [layout.library]))
    if not built:
        raise _UnusableError(
            f"it holds no {Path(layout.library).stem} yet; finish the build, with {title}'s "
            "default components"
        )
    # A folder that was configured again, from static to shared or back, holds both.
    name, file = max(built, key=lambda pair: pair[1].stat().st_mtime)
    files = {f"lib/{path.name}": target for path, target in built if target.samefile(file)}
    for place, pattern in layout.fetched.items():
        for _, target in _files(folder, [pattern]):
            files[place] = target
    packages = list(spec.packages)
    for headers in layout.headers:
        source = build.host_path(headers.entry)
        source = source or build.headers_in_another_build(headers.found_entry)
        if source is None:
            continue
        if not (listed := list(_files(hostpaths.reach(source), headers.files))):
            raise _UnusableError(
                f"the headers of {headers.package} that it was built from are no longer in "
                f"{source}; put that folder back, or build again"
            )
        files |= {f"{headers.installed_in}/{path}": target for path, target in listed}
        packages = [package for package in packages if package.name != headers.package]
    return _Contents(
        library=f"lib/{name.name}",
        files=files,
        prefixes=[folder],
        packages=packages,
        compiler=build.host_path("CMAKE_CXX_COMPILER"),
        found_by_build=list(filter(None, map(build.host_path, layout.found_packages))),
        is_debug=build.is_debug,
    )


def _add_packages(contents: _Contents, packages: Iterable[Package]) -> None:
    around = [hostpaths.reach(p) for path in contents.found_by_build for p in path.parents]
    for package in packages:
        holder = _prefix_holding(package, [contents.prefixes[0], *around, *_search_prefixes()])
        if holder is None:
            raise _UnusableError(
                f"{package.name}, which it was built with, is not in it; install that into the "
                "same prefix, or name its prefix in CMAKE_PREFIX_PATH"
            )
        contents.prefixes.append(holder)
        contents.files |= {str(name): file for name, file in _files(holder, package.files)}


def _add_carried(contents: _Contents, compiled: Library, carried: list[str]) -> None:
    folders = [
        *(str(path.parent) for path in contents.found_by_build),
        *(folder.format(platform=compiled.platform) for folder in _SYSTEM_LIBRARIES),
    ]
    for soname in (name for name in compiled.sonames if name.partition(".")[0] in carried):
        copies = (hostpaths.reach(Path(folder, soname)) for folder in folders)
        if copy := next((file for file in copies if file.is_file()), None):
            contents.files[str(Path(contents.library).with_name(soname))] = copy


def _version(folder: Path, spec: InstallationSpec) -> str:
    for _, file in _files(folder, spec.version_files):
        if stated := re.search(rb'set\(PACKAGE_VERSION "([\d.]+)"', file.read_bytes()):
            return stated[1].decode()
    return "unknown"


def _read(folder: Path, spec: InstallationSpec) -> Installation:
    if not folder.is_dir():
        raise _UnusableError(
            f"there is no such folder; give the folder that {spec.packages[0].name} was built in, "
            "or the prefix that it is installed in"
        )
    if spec.build_folder and (folder / CACHE_FILE).is_file():
        contents = _in_build_folder(folder, spec, spec.build_folder)
    else:
        contents = _in_prefix(folder, spec)
    # The wrong version is named before whatever else is missing beside it.
    main_package = spec.packages[0]
    _add_packages(contents, (package for package in contents.packages if package == main_package))
    required = (
        file for name, file in contents.files.items() if Path(name).match(spec.requires.file)
    )
    if not any(spec.requires.holds.encode() in file.read_bytes() for file in required):
        raise _UnusableError(spec.requires.otherwise)
    _add_packages(contents, (package for package in contents.packages if package != main_package))
    compiled = library.read(contents.files[contents.library])
    _add_carried(contents, compiled, spec.carried)
    digests = {name: file_digest(path) for name, path in contents.files.items()}
    return Installation(
        prefixes=tuple(dict.fromkeys(contents.prefixes)),
        files=contents.files,
        library_sha256=digests[contents.library],
        sha256=digest(digests),
        cuda=compiled.cuda_major is not None or _has_sign(folder, spec.cuda_if),
        compile=spec.compile,
        library=compiled,
        needs={
            "library": contents.library,
            "version": _version(folder, spec),
            "gcc": compiled.gcc,
            "is_clang": compiled.is_clang,
            "link_time_code": compiled.link_time_code,
            "is_shared": compiled.is_shared,
            "sonames": compiled.sonames,
            "cuda_major": compiled.cuda_major,
            "mkl": compiled.mkl,
            "is_debug": contents.is_debug,
            "compiler": contents.compiler,
            "library_folders": [path.parent for path in contents.found_by_build],
            "conda_channel": os.environ.get(CONDA_CHANNEL_VARIABLE) or "conda-forge",
        },
    )


def find(framework: Framework, spec: InstallationSpec, given: str) -> Installation:
    try:
        return _read(hostpaths.reach(given), spec)
    except _UnusableError as error:
        raise UsageError(f"--{framework.name}: cannot use {given}: {error}.") from None


def as_one_prefix(installation: Installation, folder: Path) -> Installation:
    """Links its files into an empty folder, and writes what the library needs beside them."""
    for name, file in installation.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(file)
    needs = folder / "needs.json"
    needs.write_text(json.dumps(installation.needs, default=str), encoding="utf-8")
    return replace(installation, prefixes=(folder,), files=installation.files | {needs.name: needs})
