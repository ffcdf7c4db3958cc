"""Reports the interpreter's version and its installed packages. Standard library only."""

import platform
import re
from importlib import metadata

from workloads.harness.channel import Channel

if __name__ == "__main__":
    installed: dict[str, str] = {}
    for distribution in metadata.distributions():
        if distribution.name:
            installed.setdefault(
                re.sub(r"[-_.]+", "-", distribution.name).lower(), distribution.version
            )
    Channel().reply(
        "packages", python=platform.python_version(), packages=dict(sorted(installed.items()))
    )
