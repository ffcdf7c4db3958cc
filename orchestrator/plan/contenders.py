"""From names such as `tf`, `all` or `pytorch@2.13.0:stock` to contenders."""

import re

from orchestrator.domain.catalog import ALL, Catalog
from orchestrator.domain.errors import UsageError, unknown
from orchestrator.domain.work import BEST, Contender

_FORM = re.compile(r"(?P<framework>[^@:]+)(@v?(?P<version>[^@:]+))?(:(?P<path>[^@:]+))?")
_VERSION = re.compile(r"[0-9]+(\.[0-9]+){0,3}((a|b|rc|\.post|\.dev)[0-9]+)?(\+[a-z0-9.]+)?")


def contender(name: str, catalog: Catalog, named: bool = True) -> Contender:
    parts = _FORM.fullmatch(name.replace(" ", ""))
    if not parts:
        raise UsageError(
            f"{name!r} is no contender. "
            "Write FRAMEWORK[@VERSION][:PATH], as in pytorch@2.13.0:stock."
        )
    framework, version, path = (
        catalog.framework(parts["framework"]),
        parts["version"],
        parts["path"],
    )
    if version and framework.installation:
        raise UsageError(
            f"{framework.title} takes no version here: it is the installation that you give with "
            f"--{framework.name} FOLDER."
        )
    lines = (line for flavour in framework.flavours.values() for line in flavour.requirements)
    if version and not any("{version}" in line for line in lines):
        raise UsageError(
            f"{framework.title} takes no version: write {{version}} in its requirements.txt first."
        )
    if version and not _VERSION.fullmatch(version):
        raise UsageError(
            f"{version!r} is no version of {framework.title}. "
            f"Write it in full, as in {framework.name}@{framework.version}."
        )
    if path and path != BEST and path not in framework.paths:
        raise unknown(f"{framework.title} path", path, (BEST, *framework.paths))
    return Contender(
        name=framework.name + (f"@{version}" if version else "") + (f":{path}" if path else ""),
        framework=framework.name,
        version=version,
        path=path or BEST,
        named=named,
    )


def contenders(names: list[str], catalog: Catalog, named: bool) -> list[Contender]:
    """Parses contenders' names, and expands `all` and `all:PATH`.

    `named` says whether the user asked for them by name, which makes it an error if one is
    unavailable. The contenders that `all` expands to never count as named.
    """
    entered = []
    for name in names:
        if name.startswith("all@"):
            raise UsageError("`all` takes no version. Name each framework, as in pytorch@2.13.0.")
        if name.partition(":")[0] == "all":
            entered += [
                contender(framework + name.removeprefix("all"), catalog, False) for framework in ALL
            ]
        else:
            entered.append(contender(name, catalog, named))
    return entered
