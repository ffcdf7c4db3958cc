"""--task first_pass."""

from orchestrator.domain.metric import Metric
from orchestrator.tasks.inference.task import Inference

from .options import FirstPassOptions

FIRST_PASS = Metric(
    name="first_pass",
    title="first-pass time",
    unit="ms",
    more_is_better=False,
    measure=lambda run, case: run.first_pass_s and 1000 * run.first_pass_s,
)


class FirstPass(Inference):
    name = "first_pass"
    metrics = (FIRST_PASS,)
    runs_as = "inference"
    sweep_axis = "cold_start"

    def axes(self, options, model, shared):
        cold_starts = FirstPassOptions.of(options).cold_starts
        return super().axes(options, model, shared) | {"cold_start": cold_starts}


TASK = FirstPass()
