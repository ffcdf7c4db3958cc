"""Runs the probe where the workers will run: under Compose the orchestrator sees no GPU itself."""

import sys

from orchestrator.domain.errors import FairlapError
from orchestrator.domain.host import Host
from orchestrator.domain.records import Environment
from orchestrator.domain.work import CellError
from orchestrator.runtimes.recipes import Recipe
from orchestrator.runtimes.runtime import Runtime


def probe(runtime: Runtime, recipe: Recipe | None) -> Host:
    """Without a recipe, the probe runs in the orchestrator's own interpreter."""

    def facts(gpus: tuple[str, ...] | None) -> Host:
        return Host.model_validate(runtime.inquire(environment, "workloads.probe", "host", gpus))

    try:
        environment = (
            runtime.provide(recipe)
            if recipe
            else Environment(runtime=runtime.name, location=sys.executable, python="", packages={})
        )
        try:
            return facts(None)
        except CellError as refusal:
            return facts(()).model_copy(update={"gpu_problem": refusal.reason})
    except CellError as error:
        raise FairlapError(f"cannot examine the host: {error.reason}.") from None
