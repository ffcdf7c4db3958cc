"""From names such as `tf`, `all` or `pytorch@2.13.0:stock` to contenders."""

import re

from orchestrator.domain.catalog import ALL, Catalog, Framework
from orchestrator.domain.errors import UsageError, unknown
from orchestrator.domain.options import Options
from orchestrator.domain.work import BEST, Contender

_FORM = re.compile(r"(?P<framework>[^@:]+)(@v?(?P<version>[^@:]+))?(:(?P<path>[^@:]+))?")
_VERSION = re.compile(r"[0-9]+(\.[0-9]+){0,3}((a|b|rc|\.post|\.dev)[0-9]+)?(\+[a-z0-9.]+)?")


def stand_ins(framework: str, catalog: Catalog) -> list[Framework]:
    return [other for other in catalog.frameworks.values() if framework in other.stands_in_for]


def typed_name(framework: Framework) -> str:
    """The name by which messages call a stand-in, whose folder's name has underscores."""
    return framework.aliases[0] if framework.stands_in_for and framework.aliases else framework.name


def for_task(entered: Contender, task: str, catalog: Catalog) -> Contender:
    """The contender under its own name, with the framework that runs this task for it."""
    base = re.split("[@:]", entered.name)[0]
    # It may come from a stored cell of another task, and then has that task's stand-in.
    if base not in catalog.frameworks[entered.framework].stands_in_for:
        base = entered.framework
    engine = catalog.engine_for(base, task)
    if entered.version and engine.name != base:
        raise UsageError(
            f"{entered.name}: --task {task} runs in {engine.title}, which has versions of its own. "
            f"Write {typed_name(engine)}@VERSION, as in {typed_name(engine)}@{engine.version}, or "
            "leave the version out."
        )
    return entered.model_copy(update={"framework": engine.name})


def with_its_engine(entered: Contender, options: Options, catalog: Catalog) -> Contender:
    """The contender with its stand-in if that runs all the tasks, so that nothing else is built."""
    by_task = {task: for_task(entered, task, catalog) for task in options.tasks}
    for task, swapped in by_task.items():
        engine = catalog.frameworks[swapped.framework]
        has_python = {name.partition("@")[0] for name in options.python}
        if entered.framework in has_python and engine.name not in has_python:
            raise UsageError(
                f"--python {entered.framework}: --task {task} runs in {engine.title}. Give an "
                f"environment that has it with --python {typed_name(engine)}=INTERPRETER."
            )
    return by_task[options.tasks[0]] if len(set(by_task.values())) == 1 else entered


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
    flavours = framework.flavours.values()
    lines = (line for flavour in flavours for line in (*flavour.requirements, *flavour.conda))
    if version and not any("{version}" in line for line in lines):
        raise UsageError(
            f"{framework.title} takes no version: write {{version}} in its requirements.txt first."
        )
    if version and not _VERSION.fullmatch(version):
        raise UsageError(
            f"{version!r} is no version of {framework.title}. "
            f"Write it in full, as in {framework.name}@{framework.version}."
        )
    engines = (framework, *stand_ins(framework.name, catalog))
    paths = dict.fromkeys([BEST, *(name for engine in engines for name in engine.paths)])
    if path and path not in paths:
        raise unknown(f"{framework.title} path", path, paths)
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
