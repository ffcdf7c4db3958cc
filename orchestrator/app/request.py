"""What the user asked for: flags over variables over a suite or a repeated result."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.domain.catalog import Catalog
from orchestrator.domain.errors import UsageError, unknown
from orchestrator.domain.options import QUICK, Options, flag, parse_flags, parse_value
from orchestrator.domain.published import Published
from orchestrator.domain.records import Manifest
from orchestrator.domain.work import Contender
from orchestrator.inputs import datasets, weights
from orchestrator.plan.cells import check_size
from orchestrator.plan.contenders import contender, contenders
from orchestrator.runtimes.recipes import PROBE, Pins
from orchestrator.store import hostpaths, shipped, suites
from orchestrator.store.results import ResultFolder

Values = dict[str, Any]
_VARIABLES = ("base_image", "opennn", "build_network", "ca_bundle", "index_url")
# With --resume. These limit how long things may take, and change nothing that is measured.
MAY_CHANGE = ("max_time", "timeout", "idle_timeout")


@dataclass(frozen=True)
class Request:
    catalog: Catalog
    options: Options
    contenders: list[Contender]
    # Whether the user chose the devices, so that a missing one is an error.
    devices_named: bool
    published: Published | None = None
    repeats: Manifest | None = None
    pins: Pins = field(default_factory=Pins)


def _variables() -> Values:
    found = {}
    for name in _VARIABLES:
        variable = f"FAIRLAP_{name.upper()}"
        if typed := os.environ.get(variable, "").strip():
            try:
                found[name] = parse_value(name, typed)
            except UsageError as error:
                raise UsageError(f"{variable}: {error}") from None
    return found


def _anchored(values: Values, beside: str | None = None) -> Values:
    """Paths made absolute: a suite's are relative to the suite, a flag's to the working folder."""
    values = dict(values)
    for name in values.keys() & {"opennn", "ca_bundle", "results_dir"}:
        values[name] = hostpaths.absolute(values[name], beside)
    if given := values.get("dataset"):
        values["dataset"] = datasets.built_in_name(given) or hostpaths.absolute(given, beside)
    if given := values.get("weights"):
        path = hostpaths.absolute(given, beside)
        on_hub = weights.is_hub_id(given) and not hostpaths.reach(path).exists()
        values["weights"] = given if on_hub else path
    if "python" in values:
        values["python"] = {
            name: hostpaths.absolute(
                python if "/" in python else shutil.which(python) or python, beside
            )
            for name, python in values["python"].items()
        }
    return (QUICK if values.get("quick") else {}) | values


def _with_known_names(options: Options, catalog: Catalog) -> Options:
    def framework(name: str) -> str:
        return name if name in ("", PROBE) else catalog.framework(name).name

    if "" in options.python:
        raise UsageError("--python: write NAME=INTERPRETER, as in pytorch=/opt/venv/bin/python.")
    known = {
        "model": list(dict.fromkeys(catalog.model(name).name for name in options.model)),
        "local": [catalog.framework(name).name for name in options.local],
        "base_image": {framework(name): image for name, image in options.base_image.items()},
        "python": {
            contender(name, catalog).name.partition(":")[0]: python
            for name, python in options.python.items()
        },
    }
    return options.model_copy(update=known)


def _suite(name: str) -> tuple[Values, str | None]:
    """Its values, and its name if it is built in."""
    built_in, path = shipped.suites(), hostpaths.reach(name)
    if name.lower() in built_in and not path.is_file():
        return suites.read(built_in[name.lower()], name), name.lower()
    if not path.exists() and not path.suffix and "/" not in name:
        raise unknown("suite", name, (*built_in, "FILE"))
    return _anchored(suites.read(path, name), str(Path(hostpaths.absolute(name)).parent)), None


def _pins(folder: ResultFolder, manifest: Manifest) -> Pins:
    environments, locks = manifest.environments, folder.locks()
    for key, environment in environments.items():
        if environment.lock_sha256 and key not in locks:
            raise UsageError(f"{folder} has lost locks/{key}.txt. Restore it from a copy.")
    bases = {key: each.base_image for key, each in environments.items() if each.base_image}
    return Pins(manifest.versions, locks, bases)


def read(flags: Values, suite: str | None = None, repeat: str | None = None) -> Request:
    """`flags` holds only those that were given, as typed."""
    if suite and repeat:
        raise UsageError("--from brings its own plan, so it cannot go with --suite. Keep one.")
    catalog = shipped.catalog()
    variables, parsed = _variables(), parse_flags(flags)
    if "base_image" in variables and "base_image" in parsed:
        parsed["base_image"] = variables["base_image"] | parsed["base_image"]
    given = _anchored(variables | parsed)
    below: Values = {}
    published, previous, pins, named = None, None, Pins(), True
    if suite:
        below, built_in = _suite(suite)
        published, named = (shipped.published(built_in), False) if built_in else (None, True)
    if repeat:
        folder = ResultFolder.find(repeat, given.get("results_dir", "results"))
        previous = folder.manifest()
        below, published = previous.options.model_dump(), previous.published
        pins = _pins(folder, previous)
        named = any(cell.contender.named for cell in previous.plan.cells)
    options = _with_known_names(Options(**(below | given)), catalog)
    # Beside published figures, a bare name is driven as it was for them.
    names = [
        f"{name}:{published.path}" if published and ":" not in name else name
        for name in options.frameworks
    ]
    entered = contenders(names, catalog, named or "frameworks" in given)
    check_size(options, len(entered))
    if options.fail_slower is not None and len(entered) < 2:
        raise UsageError(
            "--fail-slower holds each contender against the first, so it needs two. To gate on an "
            "earlier result, use `orchestrate compare OLD NEW --fail-slower`."
        )
    if options.quick and options.until:
        raise UsageError("--quick gives no verdicts, so it cannot go with --until. Keep one.")
    return Request(
        catalog,
        options,
        entered,
        devices_named=named or bool(repeat) or "device" in given,
        published=published,
        repeats=previous,
        pins=pins,
    )


def resuming(flags: Values, suite: str | None, result: str) -> tuple[Request, ResultFolder]:
    """The result's own request. Flags may repeat what it says, so a command can be typed again."""
    catalog, variables = shipped.catalog(), _variables()
    given = (_suite(suite)[0] if suite else {}) | _anchored(parse_flags(flags))
    folder = ResultFolder.find(result, given.get("results_dir", "results"))
    manifest = folder.manifest()
    stored = manifest.options.model_dump()
    if "base_image" in given:
        given["base_image"] = stored["base_image"] | given["base_image"]
    if given.get("device") == ["auto"] or (suite and "device" not in flags):
        given.pop("device", None)
    network = _anchored({name: value for name, value in variables.items() if name not in stored})
    options = _with_known_names(Options(**(stored | network | given)), catalog)
    for name, was in stored.items():
        if name not in MAY_CHANGE and getattr(options, name) != was:
            raise UsageError(
                f"--resume goes on with the result's own plan, so {flag(name)} cannot change. "
                "Leave it out, or start a new result with --from."
            )
    repeated = folder.path.with_name(manifest.repeats) if manifest.repeats else None
    request = Request(
        catalog,
        options.model_copy(update={"runtime": manifest.runtime}),
        [cell.contender for cell in manifest.plan.heats[0].cells],
        devices_named=True,
        repeats=ResultFolder(repeated).manifest() if repeated and repeated.exists() else None,
        pins=_pins(folder, manifest),
    )
    return request, folder
