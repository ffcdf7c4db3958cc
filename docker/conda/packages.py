"""Resolves and installs packages from conda-forge, with py-rattler and without conda itself.

    packages.py resolve SPEC...        prints the lines of a lock
    packages.py install LOCK FOLDER    installs exactly the lock's packages for this platform

A line of a lock is `# conda: PLATFORM SUBDIR/FILE sha256:HASH`. To pip and uv that is a comment, so
one file locks both kinds of packages. CONDA_CHANNEL, where set, names a mirror of conda-forge.
"""

import asyncio
import os
import re
import sys
import tempfile
from pathlib import Path

import rattler
from rattler.exceptions import SolverError

# The exit code that says that the channel answered, and that no set of packages fits.
UNRESOLVABLE = 3
_PLATFORMS = ("linux-64", "linux-aarch64")
# A lock must not depend on the machine that made it, so every one is resolved for this system.
# Fairlap checks the GPU's driver itself.
_SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28", "__cuda": "99"}
_LINE = re.compile(r"^# conda: (\S+) (\S+)/(\S+) sha256:(\w+)$", re.MULTILINE)


def _channel() -> rattler.Channel:
    return rattler.Channel(os.environ.get("CONDA_CHANNEL") or "conda-forge")


async def _nearest_versions(gateway: rattler.Gateway, spec: str) -> list[str]:
    """The versions on either side of the one in `NAME ==VERSION BUILD`, if that does not exist."""
    pinned = re.fullmatch(r"(\S+) ==(\S+) (\S+)", spec)
    if pinned is None:
        return []
    name, wanted, build = pinned[1], rattler.Version(pinned[2]), pinned[3]
    (records,) = await gateway.query(
        [_channel()], [_PLATFORMS[0]], [f"{name} * {build}"], recursive=False
    )
    versions = sorted(record.version for record in records)
    older = [version for version in versions if version < wanted]
    newer = [version for version in versions if version > wanted]
    exists = len(older) + len(newer) < len(versions)
    return [] if exists else [str(version) for version in older[-1:] + newer[:1]]


async def resolve(specs: list[str], cache: Path) -> int:
    """Locks each platform for which the channel has the packages."""
    gateway = rattler.Gateway(cache_dir=cache)
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in _SYSTEM.items()
    ]
    lines, failures = [], []
    for platform in _PLATFORMS:
        try:
            records = await rattler.solve(
                [_channel()], specs, gateway, [platform, "noarch"], virtual_packages=system
            )
        except SolverError as error:
            failures.append(error)
            continue
        lines += [
            f"# conda: {platform} {record.subdir}/{record.file_name} sha256:{record.sha256.hex()}"
            for record in sorted(records, key=lambda record: record.file_name)
        ]
    if lines:
        print("\n".join(lines))
        return 0
    if nearest := await _nearest_versions(gateway, specs[0]):
        offer = " and ".join(nearest)
        print(f"error: conda-forge has no {specs[0]} (nearest: {offer})", file=sys.stderr)
    else:
        print(f"error: {failures[0]}", file=sys.stderr)
    return UNRESOLVABLE


def _record(subdir: str, file_name: str, sha256: str) -> rattler.RepoDataRecord:
    name, version, build = re.sub(r"\.(conda|tar\.bz2)$", "", file_name).rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
    )
    address = _channel().base_url.rstrip("/")
    return rattler.RepoDataRecord(package, file_name, f"{address}/{subdir}/{file_name}", address)


async def install(lock: Path, folder: Path, cache: Path) -> int:
    platform = str(rattler.Subdir.current())
    entries = _LINE.findall(lock.read_text(encoding="utf-8"))
    records = [_record(*entry[1:]) for entry in entries if entry[0] == platform]
    if not records:
        print(f"error: the lock has no conda-forge packages for {platform}", file=sys.stderr)
        return UNRESOLVABLE
    await rattler.install(records, folder, cache, show_progress=False)
    # These records hold the channel's address, which may have a mirror's password in it.
    for record in (folder / "conda-meta").glob("*.json"):
        record.write_text("{}\n", encoding="utf-8")
    (folder / "conda-meta/history").unlink(missing_ok=True)
    return 0


def main(command: str, *arguments: str) -> int:
    # Beside the target, packages can be linked into it instead of copied.
    beside = Path(arguments[1]).parent if command == "install" else None
    with tempfile.TemporaryDirectory(dir=beside) as cache:
        if command == "install":
            work = install(Path(arguments[0]), Path(arguments[1]), Path(cache))
        else:
            work = resolve(list(arguments), Path(cache))
        try:
            return asyncio.run(work)
        except Exception as error:  # The errors of py-rattler share no narrower class.
            print(f"error: {' '.join(str(error).split())}", file=sys.stderr)
            return 1


if __name__ == "__main__":
    status = main(*sys.argv[1:])
    sys.stdout.flush()
    # py-rattler's threads may still run, and can crash the interpreter while it shuts down.
    os._exit(status)
