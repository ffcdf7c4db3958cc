"""--task inference."""

from orchestrator.analysis.metrics import PASS_METRICS
from orchestrator.domain.task import MODEL_OPTIONS, Task


class Inference(Task):
    name = "inference"
    metrics = PASS_METRICS
    shared_options = (*MODEL_OPTIONS, "latency_budget")
    classifies_photos = True
    serves_requests = True
    runs_everywhere = True


TASK = Inference()
