"""The machine on which workers run, as the probe saw it."""

import hashlib

from orchestrator.domain.work import Case, Frozen

# By CUDA's major version: the oldest driver, and the oldest compute capability.
_CUDA_NEEDS = {11: (450, (3, 5)), 12: (525, (5, 0)), 13: (580, (7, 5))}


class Gpu(Frozen):
    name: str
    uuid: str
    memory_bytes: int | None
    capability: tuple[int, int]


class Core(Frozen):
    """A physical core that may be used."""

    cpus: list[int]
    socket: int
    # None where the kernel names no NUMA node.
    node: int | None = None


class Host(Frozen):
    system: str
    architecture: str
    cpu: str
    instruction_set: str
    cpu_bf16: bool
    cores: int
    memory_bytes: int
    available_bytes: int
    # Of fp16, bf32 and int8, those that the processor has dot-product instructions for.
    cpu_precisions: list[str] = []
    # Empty where the system does not tell.
    topology: list[Core] = []
    nvidia_module: bool = False
    gpus: list[Gpu] = []
    driver: str | None = None
    # Why there are no GPUs.
    gpu_problem: str | None = None

    @property
    def machine(self) -> str:
        """An opaque name, equal for equal hardware and driver."""
        facts = (self.cpu, self.instruction_set, self.cores, self.driver, self.gpus)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]

    def uuids(self, case: Case) -> tuple[str, ...]:
        """Of the GPUs that a case runs on."""
        return () if case.device_kind == "cpu" else (self.gpus[case.gpu_index].uuid,)

    def cuda_problem(self, gpu: Gpu, cuda: int) -> str | None:
        """Why programs built for this major version of CUDA cannot run on the GPU."""
        driver, capability = _CUDA_NEEDS.get(cuda, (0, (0, 0)))
        if gpu.capability < capability:
            return f"CUDA {cuda} no longer supports the {gpu.name}; name an older framework version"
        if self.driver and int(self.driver.split(".")[0]) < driver:
            return (
                f"CUDA {cuda} needs NVIDIA driver {driver} or later and this host has "
                f"{self.driver}; upgrade the driver, or name an older framework version"
            )
        return None
