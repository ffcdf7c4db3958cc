"""Finds or installs a compiler that can link the user's library.

Link-time code can be read only by the GCC release that wrote it. Other code needs the same major
version, since the layout of some C++20 library types changes between those. Even the same release
fails if it compresses that code in another way, so the caller tries each compiler in turn.
"""

import asyncio
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from workloads.opennn.needs import Needs

OLDEST_GCC = 13
# Where a compiler from conda-forge goes. Only its run-time libraries stay there.
DOWNLOADED = Path(sys.prefix, "toolchain")
_RUN_TIME_LIBRARIES = ("libstdc++.so", "libgomp.so", "libgcc_s.so", "libz.so", "libjpeg.so")

# The leading parts of a version: (15, 3) is any 15.3, and () is any version that is new enough.
Release = tuple[int, ...]


class DownloadError(Exception):
    """conda-forge could not be reached, or has no such release."""


def output(*command: str | Path) -> str:
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    return done.stdout.strip()


def _is_of(version: str, release: Release) -> bool:
    parts = tuple(map(int, re.findall(r"\d+", version)))
    return parts >= (OLDEST_GCC,) and parts[: len(release)] == release


def wanted_releases(needs: Needs) -> list[Release]:
    """The GCC releases that are worth trying, the likeliest first."""
    if needs.is_clang or not needs.gcc or needs.gcc[0] < OLDEST_GCC:
        return [()]
    major, minor, patch = needs.gcc
    if not needs.link_time_code:
        return [(major,), ()]
    # A version such as Fedora's 15.1.1 is a snapshot from between 15.1 and 15.2.
    following = [(major, minor + 1)] if patch else []
    return [(major, minor), *following, (major,)]


def _installed(needs: Needs, release: Release) -> Iterator[str]:
    versioned = [f"g++-{major}" for major in release[:1] or (15, 14, 13)]
    for name in filter(None, (needs.compiler, "g++", *versioned)):
        path = shutil.which(name)
        if path and _is_of(output(path, "-dumpfullversion", "-dumpversion"), release):
            yield path


def _install_from_apt(release: Release) -> None:
    package = f"g++-{release[0]}" if release else "g++"
    # Should apt fail, conda-forge is tried next.
    subprocess.run(["apt-get", "update", "-q"], check=False)
    offered = re.search(r"^Version: (?:\d+:)?(\S+)", output("apt-cache", "show", package), re.M)
    if offered and _is_of(offered[1], release):
        subprocess.run(
            ["apt-get", "install", "-q", "-y", "--no-install-recommends", package],
            env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
            check=False,
        )


def _download(release: Release, channel: str) -> str:
    # Only a library that no installed compiler fits needs this package.
    try:
        import rattler
    except ImportError as error:
        raise DownloadError("GCC, since the lock of an older result has no py-rattler") from error

    subdir, version = rattler.Subdir.current(), ".".join(map(str, release))
    specs = [
        f"gxx_impl_{subdir} {version}.*",
        # The library may call functions that only a recent C library has.
        f"sysroot_{subdir} <={platform.libc_ver()[1]}",
        "zlib",
        "libjpeg-turbo",
    ]

    async def install(cache: Path) -> None:
        records = await rattler.solve(
            [channel],
            specs,
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, DOWNLOADED, cache / "packages", show_progress=False)

    print(f"Downloading GCC {version} from conda-forge.", flush=True)
    shutil.rmtree(DOWNLOADED, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=sys.prefix) as cache:
        try:
            asyncio.run(install(Path(cache)))
        except Exception as error:  # Its errors share no narrower class.
            raise DownloadError(f"GCC {version}: {error}") from error
    return str(DOWNLOADED / "bin" / f"{platform.machine()}-conda-linux-gnu-g++")


def is_downloaded(compiler: str) -> bool:
    return Path(compiler).is_relative_to(DOWNLOADED)


def _candidates(needs: Needs, use_apt: bool) -> Iterator[str]:
    if chosen := shutil.which(os.environ.get("CXX", "")):
        yield chosen
    for release in wanted_releases(needs):
        if use_apt and not any(_installed(needs, release)):
            _install_from_apt(release)
        yield from _installed(needs, release)
        if release:
            try:
                yield _download(release, needs.conda_channel)
            except DownloadError as error:
                print(f"Cannot download {error}", flush=True)


def compilers(needs: Needs, use_apt: bool) -> Iterator[str]:
    """Yields compilers to try. Each is installed only after those before it have failed."""
    tried = set()
    for compiler in _candidates(needs, use_apt):
        if (banner := output(compiler, "--version")) not in tried:
            tried.add(banner)
            print(f"Trying {banner.splitlines()[0]}", flush=True)
            yield compiler


def remove_download() -> None:
    """Removes a downloaded compiler, but for the libraries that its programs load."""
    for path in [*DOWNLOADED.glob("*"), *DOWNLOADED.glob("lib/*")]:
        if path == DOWNLOADED / "lib" or path.name.startswith(_RUN_TIME_LIBRARIES):
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
