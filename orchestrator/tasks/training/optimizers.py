"""Which optimiser a case trains with, and at what rate."""

from orchestrator.domain.catalog import Model, OptimizerName, OptimizerSpec
from orchestrator.domain.work import Case

# The settings of each optimiser, for a model whose own recipe has another one.
_USUAL = {
    spec.name: spec
    for spec in (
        OptimizerSpec(name="sgd", learning_rate=1e-3),
        OptimizerSpec(name="momentum", learning_rate=1e-3),
        OptimizerSpec(name="adam", learning_rate=1e-4),
        OptimizerSpec(name="adamw", learning_rate=1e-4, weight_decay=0.01),
        OptimizerSpec(name="lamb", learning_rate=1e-3, weight_decay=0.01),
    )
}
# A case that names no optimiser trains with this, as all cases of earlier releases did.
DEFAULT = _USUAL["momentum"]
# How many values each keeps for every weight.
STATE_COPIES: dict[OptimizerName, int] = {"sgd": 0, "momentum": 1, "adam": 2, "adamw": 2, "lamb": 2}


def of_case(model: Model, case: Case) -> OptimizerSpec:
    own = model.optimizer or DEFAULT
    name = case.value_of("optimizer") or own.name
    spec = own if name == own.name else _USUAL[name]
    if rate := case.value_of("learning_rate"):
        return spec.model_copy(update={"learning_rate": float(rate)})
    return spec


def swept(names: list[str] | None, model: Model) -> list[str | None]:
    """The values of the case's parameter `optimizer`. None stands for DEFAULT."""
    if model.optimizer:
        return [*(names or [model.optimizer.name])]
    return [None if name == DEFAULT.name else name for name in names or [DEFAULT.name]]
