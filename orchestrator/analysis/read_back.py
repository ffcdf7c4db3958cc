"""Whether a worker ran as it was told to, by what it read back from its framework."""

from collections.abc import Sequence

from orchestrator.analysis.check import check_for
from orchestrator.domain.run import ReadBack
from orchestrator.domain.work import Case, CellError, Placement, Status


def _bare_uuid(name: str) -> str:
    """NVML puts "GPU-" or "MIG-" before a UUID, and CUDA gives a worker the UUID alone."""
    return name.lower().removeprefix("gpu-").removeprefix("mig-")


def precision_warnings(seen: ReadBack, computes_in: str | None) -> list[str]:
    """Says so if an engine runs a file that fixes its precision in another one."""
    if computes_in in (None, seen.precision):
        return []
    return [
        f"the file is in {computes_in}, but this engine computed most of it in {seen.precision}"
    ]


def check_read_back(
    seen: ReadBack,
    case: Case,
    threads: int,
    gpus: Sequence[str] = (),
    computes_in: str | None = None,
) -> None:
    """`gpus` are the UUIDs of the GPUs that the worker was given.

    `computes_in` is the precision that the model's file fixes. An engine runs such a file as it
    can, so another precision is no fault then.
    """
    precision = seen.precision
    if (case.precision, precision) == ("fp32-strict", "fp32"):
        precision = "TF32" if seen.tf32 else case.precision
    if seen.int8_share is not None and precision != "int8":
        precision += f" for all but {seen.int8_share:.0%} of the work"
    for what, asked, used in (
        ("device", case.device_kind, seen.device),
        ("precision", case.precision, computes_in or precision),
        (*check_for(case).expected_threads(case, threads), seen.threads),
    ):
        if asked != used:
            raise CellError(
                Status.FAILED, f"the {what} asked for is {asked}, but the framework used {used}"
            )
    if gpus and seen.gpu_uuid and _bare_uuid(seen.gpu_uuid) not in map(_bare_uuid, gpus):
        raise CellError(
            Status.FAILED,
            f"the framework ran on {seen.gpu_uuid}, which is not the GPU asked for "
            f"({case.device}); check that nothing sets CUDA_VISIBLE_DEVICES for the worker",
        )


def check_placement(cpus: list[int] | None, placement: Placement | None) -> None:
    if placement and cpus is not None and not set(cpus) <= set(placement.cpus):
        raise CellError(
            Status.FAILED,
            f"it was pinned to processors {placement.cpus} but may run on {cpus}; a rootless "
            "engine needs the cpuset controller, or use --runtime local",
        )
