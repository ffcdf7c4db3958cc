"""A layer: a model's own packages, locked against a framework's environment and put on top of it.

A layer's lock lists every package that a worker sees, so it can be read and installed by itself.
Only those that the framework's environment lacks are installed in the layer.
"""

import itertools
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from packaging.markers import Marker

from orchestrator.runtimes import locks
from orchestrator.runtimes.network import Network

# In a layer's key, this stands between the framework's key and a hash of the requirements.
SEPARATOR = "-with-"

_ENTRY = re.compile(
    r"^(?P<name>[\w.-]+)==(?P<version>[^\s;]+)(?: ; (?P<marker>[^\\\n]+))?.*\n(?:[ \t].*\n)*",
    re.MULTILINE,
)
# The systems on which an environment may be built. Two markers that agree on these mean the same.
_SYSTEMS = [
    {
        "sys_platform": system.lower(),
        "platform_system": system,
        "platform_machine": machine,
        "os_name": "posix",
        "python_version": f"3.{minor}",
        "python_full_version": f"3.{minor}.0",
    }
    for (system, machine), minor in itertools.product(
        [("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "arm64"), ("Darwin", "x86_64")],
        range(11, 15),
    )
]


def _systems(entry: re.Match[str]) -> set[int]:
    """The indices of the systems on which a lock's entry is installed."""
    marker = Marker(entry["marker"]) if entry["marker"] else None
    return {i for i, system in enumerate(_SYSTEMS) if marker is None or marker.evaluate(system)}


def additions(lock: str, base_lock: str) -> str:
    """The entries of `lock` that an environment made from `base_lock` does not already hold."""
    held = {(e["name"], e["version"]): _systems(e) for e in _ENTRY.finditer(base_lock)}
    return "".join(
        entry[0]
        for entry in _ENTRY.finditer(lock)
        if not _systems(entry) <= held.get((entry["name"], entry["version"]), set())
    )


def resolve(
    framework_lines: Sequence[str],
    requirements: Sequence[str],
    base_lock: str,
    distributions: Sequence[str],
    without: Sequence[str],
    network: Network,
) -> str:
    """Locks a model's requirements together with its framework's. Raises UnresolvableError.

    The framework, whose packages are `distributions`, keeps its version. Every other package of
    `base_lock` keeps its version unless a requirement rules that out.
    """
    own = [entry for entry in _ENTRY.finditer(base_lock) if entry["name"] in distributions]
    # A package may ask for the framework under another of its names, such as tensorflow where
    # tensorflow-cpu is installed. That must neither move the version nor install a second copy.
    constraints = [f"{name}=={entry['version']}" for entry in own[:1] for name in distributions]
    with tempfile.TemporaryDirectory() as folder:
        output, fixed = Path(folder, "lock.txt"), Path(folder, "constraints.txt")
        # uv prefers the versions that its output file already holds.
        output.write_text(base_lock, encoding="utf-8")
        fixed.write_text("\n".join(constraints), encoding="utf-8")
        locks.compiled(
            [*framework_lines, *requirements],
            [*without, *distributions],
            network,
            *("--output-file", output, "--constraints", fixed),
        )
        entries = [*own, *_ENTRY.finditer(output.read_text(encoding="utf-8"))]
    return "".join(entry[0] for entry in sorted(entries, key=lambda entry: entry["name"]))
