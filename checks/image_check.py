"""`make image-check`: pull the pinned bases, build every image and run each once.

On a host without a GPU, the CUDA images run on its CPU.
"""

import sys
from dataclasses import replace

from orchestrator.app.benchmark import planning, run
from orchestrator.app.configure import request
from orchestrator.app.context.run_context import RunContext, open_run_context
from orchestrator.domain.errors import FairlapError
from orchestrator.domain.work import CellError
from orchestrator.report import terminal
from orchestrator.report.progress import ConsoleProgress
from orchestrator.runtimes import bases
from orchestrator.runtimes.docker.engine import Engine
from orchestrator.runtimes.docker.images import pull


def _pull_pins(context: RunContext) -> bool:
    if context.request.options.base_image:
        print("The pinned bases are NOT checked: FAIRLAP_BASE_IMAGE names another.")
        return True
    failures = {
        tag: pull(Engine(), f"{tag}@{digest}", context.workshop.progress)
        for tag, digest in bases.digests(context.workshop.cache).items()
    }
    for tag, failure in failures.items():
        print(f"{tag}: {failure or 'pulled by its digest'}")
    return not any(failures.values())


def _run_images(flavour: str) -> bool:
    names = "all:eager,openvino:stock,onnxruntime:stock"
    flags = {"frameworks": names, "runtime": "docker", "quick": True, "batch": "8"}
    wanted = request.read(
        flags | {"precision": "fp32", "device": "cpu" if flavour == "cpu" else "auto"}
    )
    with open_run_context(wanted, ConsoleProgress()) as context:
        pulled = flavour != "cpu" or _pull_pins(context)
        planned = planning.plan(context, context.host())
        orders = {}
        for cell in (cell for cell in planned.plan.cells if cell.id in planned.orders):
            try:
                orders[cell.id] = context.sites.order(cell.contender, flavour, planned.host)
            except CellError as error:
                setup = planned.setups[cell.id]
                setup.status, setup.reason = error.status, error.reason
        folder, stopped = run.measure(
            context, replace(planned, orders=orders), run.fixtures(context)
        )
        finished = run.finished(folder, context.request.options, context.workshop.progress, stopped)
    print(terminal.render(finished.summary))
    for key, environment in finished.folder.manifest().environments.items():
        print(f"{key} ran as {environment.location}, on {environment.base_image}")
    if finished.exit_code == run.INTERRUPTED:
        sys.exit(run.INTERRUPTED)
    return pulled and finished.exit_code == 0


if __name__ == "__main__":
    try:
        outcomes = [_run_images("cpu"), _run_images("cuda")]
    except FairlapError as problem:
        sys.exit(f"Error: {problem}")
    print("Passed." if all(outcomes) else "FAILED.")
    sys.exit(0 if all(outcomes) else 1)
