"""Results with made-up timings, for experiments on the analysis alone."""

from collections.abc import Sequence
from typing import Any

from orchestrator.domain.host import Host
from orchestrator.domain.options import Options, parse_flags
from orchestrator.domain.records import Manifest, Setup
from orchestrator.domain.run import ReadBack, Run, Turn
from orchestrator.plan.cells import plan
from orchestrator.plan.contenders import contenders
from orchestrator.store import shipped

CATALOG = shipped.catalog()
_SEEN = ReadBack(version="1", device="cpu", precision="fp32", threads=4, path="p")


def host(**changes: Any) -> Host:
    facts = {"system": "Linux", "architecture": "x86_64", "cpu": "Test CPU", "cpu_bf16": True}
    sizes = {"cores": 4, "memory_bytes": 32 << 30, "available_bytes": 30 << 30}
    return Host.model_validate(facts | sizes | {"instruction_set": "x"} | changes)


def manifest(machine: Host | None = None, **flags: Any) -> Manifest:
    options = Options(**parse_flags({"frameworks": "pytorch,tf", "device": "cpu"} | flags))
    machine = machine or host()
    planned = plan(options, contenders(options.frameworks, CATALOG, True), machine.cores, CATALOG)
    return Manifest(
        id="made-up",
        created="never",
        fairlap_version="0",
        workloads_sha256="0",
        options=options,
        plan=planned,
        versions={},
        runtime="local",
        host=machine,
        setups={cell.id: Setup(tolerance=1e-4, schedule="alternate") for cell in planned.cells},
        complete=True,
    )


def run(cell: str, number: int, turns: Sequence[Sequence[float]], **changes: Any) -> Run:
    """`turns` holds each turn's pass times."""
    timed = [Turn(depth=1, seconds=list(seconds)) for seconds in turns]
    fields = {"read_back": _SEEN, "setup_s": 1, "output_error": 1e-6, "turns": timed}
    return Run(cell=cell, round=number, **fields | changes)
