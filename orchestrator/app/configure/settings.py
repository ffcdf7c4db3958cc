"""Options from each place that gives them: flags, variables and suites."""

import os
import shutil
from pathlib import Path
from typing import Any

from orchestrator.domain.catalog import Catalog
from orchestrator.domain.errors import UsageError, unknown
from orchestrator.domain.options import QUICK, Options, parse_flags, parse_value
from orchestrator.inputs import datasets, own_models, weights
from orchestrator.plan.contenders import contender
from orchestrator.runtimes.recipes import PROBE
from orchestrator.store import hostpaths, shipped, suites

Values = dict[str, Any]
_VARIABLES = ("base_image", "opennn", "build_network", "ca_bundle", "index_url", "charts")
# One of these among the flags overrides all of them in a suite.
PLACING = {"instances", "cores_per_instance", "layout"}


def from_variables() -> Values:
    found = {}
    for name in _VARIABLES:
        variable = f"FAIRLAP_{name.upper()}"
        if typed := os.environ.get(variable, "").strip():
            try:
                found[name] = parse_value(name, typed)
            except UsageError as error:
                raise UsageError(f"{variable}: {error}") from None
    return found


def report_options(flags: Values) -> Options:
    """For the commands that measure nothing."""
    variables = {name: value for name, value in from_variables().items() if name == "charts"}
    return Options(**variables | parse_flags(flags))


def anchored(values: Values, beside: str | None = None) -> Values:
    """Paths made absolute: a suite's are relative to the suite, a flag's to the working folder."""
    values = dict(values)
    for name in values.keys() & {"opennn", "ca_bundle", "results_dir"}:
        values[name] = hostpaths.absolute(values[name], beside)
    if "contender_dir" in values:
        values["contender_dir"] = [hostpaths.absolute(f, beside) for f in values["contender_dir"]]
    if "model" in values:
        values["model"] = [own_models.anchored(name, beside) for name in values["model"]]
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
    if values.get("latency_budget"):
        values.setdefault("scenario", "latency")
    return (QUICK if values.get("quick") else {}) | values


def with_known_names(options: Options, catalog: Catalog) -> Options:
    def framework(name: str) -> str:
        return name if name in ("", PROBE) else catalog.framework(name).name

    def model(name: str) -> str:
        return name if own_models.is_own(name) else catalog.model(name).name

    if "" in options.python:
        raise UsageError("--python: write NAME=INTERPRETER, as in pytorch=/opt/venv/bin/python.")
    known = {
        "model": list(dict.fromkeys(map(model, options.model))),
        "local": [catalog.framework(name).name for name in options.local],
        "base_image": {framework(name): image for name, image in options.base_image.items()},
        "python": {
            contender(name, catalog).name.partition(":")[0]: python
            for name, python in options.python.items()
        },
    }
    return options.model_copy(update=known)


def from_suite(name: str) -> tuple[Values, str | None]:
    """Its values, and its name if it is built in."""
    built_in, path = shipped.suites(), hostpaths.reach(name)
    if name.lower() in built_in and not path.is_file():
        return suites.read(built_in[name.lower()], name), name.lower()
    if not path.exists() and not path.suffix and "/" not in name:
        raise unknown("suite", name, (*built_in, "FILE"))
    return anchored(suites.read(path, name), str(Path(hostpaths.absolute(name)).parent)), None


def over(below: Values, given: Values) -> Values:
    replaced = PLACING if given.keys() & PLACING else set()
    return {name: value for name, value in below.items() if name not in replaced} | given
