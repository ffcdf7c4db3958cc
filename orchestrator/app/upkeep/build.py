"""`orchestrate build`."""

from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.app.configure.request import Request
from orchestrator.app.context.run_context import open_run_context
from orchestrator.domain.progress import Progress
from orchestrator.domain.work import CellError, Status
from orchestrator.plan.devices import devices
from orchestrator.runtimes.runtime import BuildError
from orchestrator.store import hostpaths


@dataclass(frozen=True)
class Built:
    line: str
    failed: bool = False


def build(request: Request, progress: Progress) -> Iterator[Built]:
    """A device that the user names need not be here: its images can be built regardless."""
    with open_run_context(request, progress) as bench:
        host = bench.host()
        asked = request.options.device
        chosen = devices(asked, host, named=False)[0] if asked == ["auto"] else asked
        seen = set()
        for contender in request.contenders:
            for device in chosen:
                try:
                    site = bench.sites.build(bench.sites.order(contender, device, host))
                    built = Built(f"{site.key}: {site.environment.location}")
                except CellError as error:
                    line = f"{contender.framework}: {error.status}: {error.reason}"
                    if isinstance(error, BuildError) and error.log:
                        line += f" (log: {hostpaths.shown(error.log)})"
                    built = Built(line, contender.named or error.status != Status.UNAVAILABLE)
                if built not in seen:
                    seen.add(built)
                    yield built
