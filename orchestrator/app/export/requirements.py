"""The part of an environment's lock that an exported script needs."""

import re
from collections.abc import Iterable, Mapping

_REQUIREMENT = re.compile(r"\s*(?P<name>[\w.-]+)\s*(\[(?P<extras>[^]]*)\])?")
_EXTRA_MARKER = re.compile(r"""extra\s*==\s*['"]([^'"]+)['"]""")


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()


def name_of(requirement: str) -> str:
    match = _REQUIREMENT.match(requirement)
    return _normalised(match["name"]) if match else ""


def _with_extras(requirement: str) -> set[tuple[str, str]]:
    """The distribution with no extra, and with each extra that the requirement asks for."""
    match = _REQUIREMENT.match(requirement)
    extras = (match and match["extras"]) or ""
    return {(name_of(requirement), _normalised(extra)) for extra in ("", *extras.split(","))}


def needed(wanted: Iterable[str], dependencies: Mapping[str, list[str]]) -> set[str]:
    """The names of the `wanted` distributions, and of all that they depend on.

    `dependencies` has each installed distribution's Requires-Dist lines. Markers for platforms are
    not evaluated, since the lock's own lines have them too.
    """
    requires = {_normalised(name): lines for name, lines in dependencies.items()}
    pending = {pair for requirement in wanted for pair in _with_extras(requirement)}
    seen = set()
    while pending:
        name, extra = pair = pending.pop()
        seen.add(pair)
        for line in requires.get(name, []):
            if extra in (list(map(_normalised, _EXTRA_MARKER.findall(line))) or [""]):
                pending |= _with_extras(line) - seen
    return {name for name, _ in seen}


def from_lock(lock: str, names: set[str]) -> str:
    """The lock's entries for these distributions, with their markers and hashes."""
    entries = re.split(r"(?m)^(?=\S)", lock)
    return "".join(entry for entry in entries if name_of(entry) in names)


def from_versions(packages: Mapping[str, str], names: set[str]) -> str:
    return "".join(f"{name}=={packages[name]}\n" for name in sorted(names & packages.keys()))
