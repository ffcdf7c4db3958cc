"""Reports the interpreter's version and its installed packages. Standard library only."""

import platform
import re
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from workloads.harness.channel import Channel


def _native_packages() -> Iterator[tuple[str, str]]:
    """Those from conda-forge, and libraries that a user installed into a virtual environment."""
    for record in Path(sys.prefix).glob("conda/conda-meta/*.json"):
        name, version, _build = record.stem.rsplit("-", 2)
        yield name, version
    if sys.prefix != sys.base_prefix:
        for description in Path(sys.prefix).glob("lib*/pkgconfig/*.pc"):
            text = description.read_text(encoding="utf-8", errors="replace")
            # llama.cpp writes the number of its build as 0.0.N.
            if stated := re.search(r"^Version: *(?:0\.0\.)?(\S+)", text, re.MULTILINE):
                yield description.stem, stated[1]


def installed_packages() -> dict[str, str]:
    from_python = [(found.name, found.version) for found in metadata.distributions() if found.name]
    installed: dict[str, str] = {}
    for name, version in [*from_python, *_native_packages()]:
        installed.setdefault(re.sub(r"[-_.]+", "-", name).lower(), version)
    return dict(sorted(installed.items()))


if __name__ == "__main__":
    Channel().reply("packages", python=platform.python_version(), packages=installed_packages())
