"""`orchestrate build`: make the contenders' images or environments without measuring."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.app.configure.request import Request
from orchestrator.app.context.run_context import open_run_context
from orchestrator.domain.progress import Progress
from orchestrator.domain.work import CellError, Contender, Status
from orchestrator.plan.devices import devices
from orchestrator.runtimes.runtime import BuildError
from orchestrator.store import hostpaths


@dataclass(frozen=True)
class Built:
    line: str
    failed: bool = False


def build(request: Request, progress: Progress) -> Iterator[Built]:
    """Yields a line for each environment. A named device need not be present on this host."""
    with open_run_context(request, progress) as context:
        host = context.host()
        requested = request.options.device
        chosen = devices(requested, host, named=False)[0] if requested == ["auto"] else requested
        models = [request.catalog.model(name) for name in request.options.model]
        # A model's own framework makes its fixture, even if that framework is not measured.
        with_layers = [
            Contender(name="", framework=model.reference, version=None, path="", named=True)
            for model in models
            if model.requirements
            and not any(c.framework == model.reference for c in request.contenders)
        ]
        reported = set()
        for contender in [*request.contenders, *with_layers]:
            for device, model in itertools.product(chosen, models):
                try:
                    order = context.sites.order(contender, device, host, model.name)
                    environment = context.sites.build(order)
                    built = Built(f"{environment.key}: {environment.environment.location}")
                except CellError as error:
                    line = f"{contender.framework}: {error.status}: {error.reason}"
                    if isinstance(error, BuildError) and error.log:
                        line += f" (log: {hostpaths.shown(error.log)})"
                    built = Built(line, contender.named or error.status != Status.UNAVAILABLE)
                if built not in reported:
                    reported.add(built)
                    yield built
