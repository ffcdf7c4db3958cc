"""Plans and made-up results of suites with parts, for made-up machines."""

from checks import made_up
from orchestrator.analysis.summarize import summarize
from orchestrator.app.benchmark.planning import for_host
from orchestrator.app.configure import request
from orchestrator.domain.records import Setup
from orchestrator.domain.run import Turn
from orchestrator.domain.work import Status
from orchestrator.plan.support import unsupported


def machine(cores, sockets, gigabytes, **changes):
    topology = [{"cpus": [cpu], "socket": cpu * sockets // cores} for cpu in range(cores)]
    return made_up.host(cores=cores, topology=topology, memory_bytes=gigabytes << 30, **changes)


SERVER = machine(112, 2, 1024, cpu_precisions=["bf32", "int8"])
LAPTOP = machine(2, 1, 24, cpu_bf16=False)


def planned(suite, host=SERVER, repeat=None, **flags):
    """The request and a manifest, in which each cell is ready or has the reason why it is not."""
    asked = request.read(flags, suite and str(suite), repeat)
    stored = made_up.manifest(host)
    on_cpu = asked.options.model_copy(update={"device": ["cpu"]})
    stored.options, stored.plan, stored.notes = for_host(asked, on_cpu, host)
    stored.published, stored.setups = asked.published, {}
    for cell in stored.plan.cells:
        reason = unsupported(cell, asked.catalog, host)
        ready = Setup(tolerance=1e-4, schedule="sequential")
        stored.setups[cell.id] = (
            Setup(status=Status.UNSUPPORTED, reason=reason) if reason else ready
        )
    return asked, stored


def _run(cell, number):
    """Every pass takes 2 s, which a generation shares out evenly among its tokens."""
    tokens = cell.case.value_of("new_tokens")
    gaps = tokens and [[2 / tokens] * tokens] * 3
    turn = Turn(depth=1, seconds=[2] * 3, began=0, token_seconds=gaps)
    run = made_up.run(cell.id, number, [])
    run.turns, run.other_instances = [turn], [[turn]] * (cell.case.instances - 1)
    return run


def runs_of(stored):
    ready = [cell for cell in stored.plan.cells if not stored.setups[cell.id].status]
    return [_run(cell, number + 1) for cell in ready for number in range(stored.options.runs)]


def measured(suite, host=SERVER, **flags):
    _, stored = planned(suite, host, **flags)
    return summarize(stored, runs_of(stored))
