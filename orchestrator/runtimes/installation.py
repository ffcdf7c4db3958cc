"""A library that the user brings, already built: finding its files and telling which it is."""

import os
from dataclasses import dataclass
from pathlib import Path

from orchestrator.domain.catalog import Framework, InstallationSpec, Package, Sign
from orchestrator.domain.errors import UsageError
from orchestrator.store import hostpaths
from orchestrator.store.files import digest, file_digest


@dataclass(frozen=True)
class Installation:
    # The library's own prefix first, then those of what it needs.
    prefixes: tuple[Path, ...]
    # By their place under a prefix.
    files: dict[str, Path]
    library_sha256: str
    sha256: str
    cuda: bool
    compile: str


def _shows(prefix: Path, sign: Sign) -> bool:
    return any(sign.holds in path.read_text(errors="replace") for path in prefix.glob(sign.file))


def _holder(package: Package, prefixes: list[Path]) -> Path | None:
    return next((prefix for prefix in prefixes if any(prefix.glob(package.marker))), None)


def _elsewhere() -> list[Path]:
    listed = [os.environ.get(name, "") for name in ("CMAKE_PREFIX_PATH", "CONDA_PREFIX")]
    names = [*":".join(listed).split(":"), "/usr/local", "/usr"]
    return [hostpaths.reach(name) for name in names if name]


def find(framework: Framework, spec: InstallationSpec, given: str) -> Installation:
    def refusal(why: str) -> UsageError:
        return UsageError(f"--{framework.name}: cannot use {given}: {why}.")

    prefix, own = hostpaths.reach(given), spec.packages[0]
    if not prefix.is_dir():
        raise refusal(f"there is no such folder; give the prefix that {own.name} is installed in")
    library = next(iter(sorted(prefix.glob(spec.library))), None)
    if not _holder(own, [prefix]) or not library:
        raise refusal(
            f"it has no {Path(own.marker).name} or no library; give the prefix that {own.name} is "
            "installed in, which holds include/ and lib/, not its source or build folder"
        )
    if not _shows(prefix, spec.requires):
        raise refusal(spec.requires.otherwise)

    holders, files = [], {}
    for package in spec.packages:
        holder = _holder(package, [prefix, *_elsewhere()])
        if holder is None:
            raise refusal(
                f"{package.name}, which it was built with, is not in it; install that into the "
                "same prefix, or name its prefix in CMAKE_PREFIX_PATH"
            )
        holders.append(holder)
        for path in (path for pattern in package.files for path in holder.glob(pattern)):
            if (target := hostpaths.followed(path) if path.is_symlink() else path).is_file():
                files[str(path.relative_to(holder))] = target
    digests = {name: file_digest(path) for name, path in files.items()}
    return Installation(
        prefixes=tuple(dict.fromkeys(holders)),
        files=files,
        library_sha256=digests[str(library.relative_to(prefix))],
        sha256=digest(digests),
        cuda=_shows(prefix, spec.cuda_if),
        compile=spec.compile,
    )
