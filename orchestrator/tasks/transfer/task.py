"""--task transfer."""

from collections.abc import Iterable

from orchestrator.analysis.metrics import PASS_METRICS
from orchestrator.domain.catalog import Catalog, Model
from orchestrator.domain.options import Options
from orchestrator.domain.task import Axes, SharedAxes, Task
from orchestrator.domain.work import Case, in_bytes
from orchestrator.tasks.transfer.options import TransferOptions

# By kind of device.
_COPIES = {
    "cpu": ["host to host"],
    "cuda": [
        f"{direction}, {memory}"
        for direction in ("host to device", "device to host")
        for memory in ("pageable", "pinned")
    ],
}


class Transfer(Task):
    name = "transfer"
    metrics = PASS_METRICS
    shared_options = ()
    sweep_axis = "size"
    runs_model = False
    needs_gpu_for = "transfers to and from a device"

    def models(self, options: Options, catalog: Catalog) -> Iterable[Model]:
        return [catalog.models[self.name]]

    def axes(self, options: Options, model: Model, shared: SharedAxes) -> Axes:
        sizes = TransferOptions.of(options).transfer_size or model.sizes
        return {"transfer": _COPIES[shared.device_kind], "size": sizes}

    def input_bytes(self, case: Case) -> int:
        return case.size or 0

    def reference_row_count(self, affordable: int) -> int:
        return 0

    def work_label(self, case: Case) -> list[str]:
        parts = [self.name, str(case.transfer)]
        return [*parts, in_bytes(case.size)] if case.size else parts

    def means_label(self, case: Case) -> list[str]:
        return []

    def position_label(self, case: Case) -> str:
        return in_bytes(case.size or 0)


TASK = Transfer()
