"""Runs the probe where the workers will run: under Compose the orchestrator sees no GPU itself."""

import sys

from orchestrator.domain.errors import FairlapError
from orchestrator.domain.host import Host
from orchestrator.domain.records import Environment
from orchestrator.domain.work import CellError
from orchestrator.runtimes.recipes import PROBE, Recipe
from orchestrator.runtimes.runtime import Runtime, Site


def probe_site(runtime: Runtime, recipe: Recipe | None) -> Site:
    """Without a recipe, the probe runs in the orchestrator's own interpreter."""
    own = Environment(runtime=runtime.name, location=sys.executable, python="", packages={})
    return Site(PROBE, runtime, runtime.provide(recipe) if recipe else own)


def probe(runtime: Runtime, recipe: Recipe | None) -> Host:
    def facts(gpus: tuple[str, ...] | None) -> Host:
        return Host.model_validate(runtime.inquire(environment, "workloads.probe", "host", gpus))

    try:
        environment = probe_site(runtime, recipe).environment
        try:
            return facts(None)
        except CellError as refusal:
            if refusal.outside:
                raise
            return facts(()).model_copy(update={"gpu_problem": refusal.reason})
    except CellError as error:
        raise FairlapError(f"cannot examine the host: {error.reason}.") from None
