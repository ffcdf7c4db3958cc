"""A CMake build folder, and the other folders of the host's that its cache names."""

import re
from pathlib import Path

from orchestrator.store import hostpaths

CACHE_FILE = "CMakeCache.txt"


class BuildFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        cache = (folder / CACHE_FILE).read_text(encoding="utf-8", errors="replace")
        self._entries = dict(re.findall(r"^(\w+):\w+=(/.*)$", cache, re.MULTILINE))
        self.is_debug = bool(re.search(r"^CMAKE_BUILD_TYPE:\w+=debug$", cache, re.M | re.I))

    def host_path(self, entry: str) -> Path | None:
        """What an entry names, as the host knows it. None if it names no path."""
        if entry not in self._entries:
            return None
        path = Path(self._entries[entry])
        # What CMake fetched lies inside the build folder, and has moved if that has.
        configured_in = self._entries.get("CMAKE_CACHEFILE_DIR")
        if configured_in and path.is_relative_to(configured_in):
            return hostpaths.shown(self._folder) / path.relative_to(configured_in)
        return path

    def headers_in_another_build(self, entry: str | None) -> Path | None:
        """The headers of a package that CMake found in another build folder.

        A second build of a project finds what the first fetched, through CMake's package registry.
        An installed package names its headers relative to its prefix, and gives None.
        """
        if not (package := entry and self.host_path(entry)):
            return None
        for targets in hostpaths.reach(package).glob("*Targets.cmake"):
            text = targets.read_text(encoding="utf-8", errors="replace")
            if named := re.search(r'INTERFACE_INCLUDE_DIRECTORIES "(/[^";]*)"', text):
                return Path(named[1])
        return None
