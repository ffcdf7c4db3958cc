"""What a cluster's job does on its node: measure one case, or go on with it."""

import os
import signal
import sys
from contextlib import suppress
from dataclasses import replace

from orchestrator.app.benchmark import planning, resume, run
from orchestrator.app.configure.request import Request, resuming
from orchestrator.app.context.run_context import RunContext, open_run_context
from orchestrator.domain.errors import FairlapError
from orchestrator.domain.host import Host
from orchestrator.domain.records import Manifest
from orchestrator.report.progress import ConsoleProgress
from orchestrator.store.jobs import JobFolder


def _move_to(host: Host, bench: RunContext, folder: JobFolder, own: Manifest) -> bool:
    """Whether its rounds can go on here. Each round's contenders share a node either way."""
    case = own.plan.heats[0].case
    if own.host.kind != host.kind:
        return False
    if (own.host_id, own.host.uuids(case)) != (bench.host_id, host.uuids(case)):
        own.notes.append(f"{case}: later rounds ran on another node or GPU of the same kind.")
    own.host, own.host_id = host, bench.host_id
    folder.write("manifest.json", own)
    return True


def _measure(request: Request, folder: JobFolder) -> int | None:
    with open_run_context(request, ConsoleProgress()) as bench:
        host = bench.host()
        if own := folder.begun():
            if not resume.has_rounds_due(bench, folder) or _move_to(host, bench, folder, own):
                with bench.claiming(own.plan, host):
                    return resume.go_on(bench, folder)
            folder.set_aside()
        inputs = run.fixtures(bench)
        return run.measure(bench, planning.plan(bench, host), inputs, folder)[1]


def work(result: str, number: int) -> None:
    """Slurm runs this again from its start after a pre-emption."""
    # submitit ignores the signal by which Slurm ends a job.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    request, parent = resuming({}, None, result)
    folder, jobs = JobFolder(parent, number), parent.manifest().jobs
    limit = request.options.max_time
    options = request.options.model_copy(update={"max_time": limit and limit / len(jobs)})
    request = replace(
        request, options=options, job=jobs[number - 1], repeats=None, layouts_named=False
    )
    folder.set_error(None)
    try:
        # It may have changed while the job waited.
        resume.check_code(request, parent.manifest())
        stopped = _measure(request, folder)
    except KeyboardInterrupt:
        stopped = run.INTERRUPTED
    except (FairlapError, OSError) as error:
        folder.set_error(str(error).rstrip("."))
        stopped = 1
    finally:
        # Without the mark the files are taken in all the same, only later.
        with suppress(OSError):
            folder.mark_ended(os.environ.get("SLURM_JOB_ID", ""))
    if stopped:
        sys.exit(stopped)
