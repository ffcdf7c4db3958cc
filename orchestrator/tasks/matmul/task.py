"""--task matmul."""

from collections.abc import Iterable

from orchestrator.analysis.metrics import BATCH_TIME, CPU_ENERGY, GPU_ENERGY, THROUGHPUT
from orchestrator.domain.catalog import Catalog, Framework, Model
from orchestrator.domain.metric import Metric
from orchestrator.domain.options import Options
from orchestrator.domain.summary import CellSummary
from orchestrator.domain.task import Axes, SharedAxes, Task
from orchestrator.domain.work import Case
from orchestrator.tasks.matmul.options import MatmulOptions


class _FlopRate(Metric):
    """Stored in multiplications a second, and shown in GFLOP/s, so that sizes can be compared."""

    def shown_unit(self, cell: CellSummary) -> str:
        return "GFLOP/s"

    def shown_scale(self, cell: CellSummary) -> float:
        if cell.flop_per_s and cell.throughput.median:
            return cell.flop_per_s / 1e9 / cell.throughput.median
        return 1


class Matmul(Task):
    name = "matmul"
    metrics = (_FlopRate(**vars(THROUGHPUT)), BATCH_TIME, GPU_ENERGY, CPU_ENERGY)
    shared_options = ()
    sweep_axis = "size"
    runs_model = False

    def models(self, options: Options, catalog: Catalog) -> Iterable[Model]:
        return [catalog.models[self.name]]

    def axes(self, options: Options, model: Model, shared: SharedAxes) -> Axes:
        sizes = MatmulOptions.of(options).matrix_size or model.sizes
        return {"precision": shared.precisions, "size": sizes}

    def unsupported(self, framework: Framework, model: Model, case: Case) -> str | None:
        return "int8 needs a model's weights to quantise" if case.precision == "int8" else None

    def flop_per_sample(self, case: Case, forward_flop: float) -> float:
        return 2.0 * (case.size or 0) ** 3

    def input_bytes(self, case: Case) -> int:
        # Two matrices of fp32 values.
        return 2 * 4 * (case.size or 0) ** 2

    def reference_row_count(self, affordable: int) -> int:
        return 0

    def work_label(self, case: Case) -> list[str]:
        return [self.name, f"{case.size}x{case.size}"] if case.size else [self.name]

    def means_label(self, case: Case) -> list[str]:
        return [case.precision]


TASK = Matmul()
