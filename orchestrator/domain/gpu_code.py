"""Which GPUs can run compiled code, named as nvcc names it: sm_89, or compute_89 for PTX."""

from collections.abc import Iterable

Capability = tuple[int, int]


def _runs(code: str, capability: Capability) -> bool:
    kind, _, number = code.partition("_")
    built_for = divmod(int(number), 10)
    # The driver compiles PTX for any later GPU. Machine code runs only within its major version.
    return built_for <= capability and (kind == "compute" or built_for[0] == capability[0])


def runs_on(codes: Iterable[str], capability: Capability) -> bool:
    return any(_runs(code, capability) for code in codes)
