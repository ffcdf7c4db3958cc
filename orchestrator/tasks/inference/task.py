"""--task inference."""

from collections.abc import Iterable

from orchestrator.analysis.metrics import PASS_METRICS
from orchestrator.domain.catalog import Framework, Model
from orchestrator.domain.task import MODEL_OPTIONS, Demand, Task
from orchestrator.domain.work import Case
from orchestrator.plan import network_costs


class Inference(Task):
    name = "inference"
    metrics = PASS_METRICS
    shared_options = (*MODEL_OPTIONS, "latency_budget")
    classifies_photos = True
    serves_requests = True
    runs_everywhere = True

    def can_load(self, framework: Framework, model: Model) -> bool:
        return framework.runs(model) and not (model.is_network and framework.trains_networks_only)

    def demand(self, model: Model, case: Case) -> Demand | None:
        return network_costs.of_forward_pass(model, case) if model.is_network else None

    def smaller_cases(self, model: Model, case: Case) -> Iterable[list[tuple[str, Case]]]:
        return network_costs.smaller_cases(model, case)


TASK = Inference()
