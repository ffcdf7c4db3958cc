"""Records to test the pure layers with."""

from orchestrator.domain.host import Host
from orchestrator.domain.options import Options, parse_flags
from orchestrator.domain.records import Manifest, ReadBack, Run, Setup, Turn
from orchestrator.plan.cells import plan
from orchestrator.plan.contenders import contenders
from orchestrator.store import shipped

CATALOG = shipped.catalog()
GPU = {"name": "Ada", "uuid": "GPU-a", "memory_bytes": 16 << 30, "capability": (8, 9)}


def host(**changes):
    facts = {"system": "Linux", "architecture": "x86_64", "cpu": "Test CPU", "cpu_bf16": True}
    sizes = {"cores": 4, "memory_bytes": 32 << 30, "available_bytes": 30 << 30}
    return Host(**facts | sizes | {"instruction_set": "x"} | changes)


def manifest(**flags):
    options = Options(**parse_flags({"frameworks": "pytorch,tf", "device": "cpu"} | flags))
    machine = host(gpus=[GPU], driver="580.1")
    planned = plan(options, contenders(options.frameworks, CATALOG, True), machine.cores)
    return Manifest(
        id="r",
        created="now",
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


def runs(cell, speeds, **changes):
    """One run a round, at these throughputs."""
    seen = ReadBack(version="1", device="cpu", precision="fp32", threads=4, path="p")
    return [
        Run(
            cell=cell.id,
            round=number,
            read_back=seen,
            setup_s=1,
            output_error=1e-6,
            turns=[Turn(depth=1, seconds=[cell.case.batch / speed] * 3)],
            **changes,
        )
        for number, speed in enumerate(speeds, 1)
    ]
