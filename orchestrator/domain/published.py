"""Other people's figures, which a built-in suite shows beside Fairlap's own."""

from typing import Literal

from orchestrator.domain.work import Case, Frozen

# The figures of a vendor's table, as Intel defines them.
Quantity = Literal["latency_ms", "tokens_per_s", "sentences_per_s"]


class Figure(Frozen):
    framework: str
    precision: str
    samples_per_s: float | None = None
    stdev: float | None = None
    # The leader's throughput over this framework's.
    lead: float | None = None
    spread: float


class VendorRow(Frozen):
    model: str
    precision: str
    batch: int
    instances: int
    cores_per_instance: int
    figures: dict[Quantity, float]

    def is_of(self, case: Case) -> bool:
        return (self.model, self.precision, self.batch) == (case.model, case.precision, case.batch)


class VendorTable(Frozen):
    """One framework's speed on one machine, for several models, precisions and batch sizes."""

    hardware: str
    framework: str
    version: str
    # What its figures mean, in sentences.
    definitions: str
    # The values of the task's parameters, as far as they are known.
    parameters: dict[str, int]
    rows: list[VendorRow]


class Published(Frozen):
    source: str
    # These describe a comparison of frameworks on one GPU. A vendor's table has only the path,
    # which is the one that a contender without a path takes.
    gpu: str = ""
    leader: str = ""
    path: str
    dataset: str = ""
    runs: int = 0
    cases: list[Case] = []
    figures: list[Figure] = []
    # Where Fairlap departs from the published set-up on every host.
    by_design: list[str]
    table: VendorTable | None = None
