"""Which of the user's models can be trained, and by what loss."""

from collections.abc import Sequence
from typing import Any

from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import UsageError

NAMES = ("cross-entropy", "binary-cross-entropy", "mse", "output")
_FACTORY = "a factory that makes the PyTorch module, as FILE.py:FACTORY"
# For each format that cannot be trained: what it is, and what to give instead.
_FOR_INFERENCE = {
    "onnx": ("an ONNX file", f"{_FACTORY}, or the .keras file"),
    "saved_model": ("a SavedModel", "the .keras file that model.save writes"),
    "torch_export": ("an exported program", _FACTORY),
    "torchscript": ("a TorchScript file", _FACTORY),
}


def _compiled(model: Model) -> dict[str, Any]:
    return dict(model.loading.get("compiled_loss", {}))


def of_model(model: Model, given: str | None) -> str | None:
    """The value of the case's parameter `loss`. A built-in model has its own, and so gets None."""
    if not model.format or model.format in _FOR_INFERENCE:
        return None
    return given or _compiled(model).get("name")


def format_problem(model: Model) -> str | None:
    if model.format not in _FOR_INFERENCE:
        return None
    kind, instead = _FOR_INFERENCE[model.format]
    return f"{model.name} is {kind}, which Fairlap cannot train; give {instead}"


def missing(model: Model) -> str:
    cause = f"training {model.name} needs a loss"
    if unusable := _compiled(model).get("unusable"):
        cause += f", and it was compiled with {unusable}, which Fairlap does not compute"
    return f"{cause}; give --loss {', '.join(NAMES[:-1])}, or output if the model returns its own"


def _problem(model: Model, given: str | None) -> str | None:
    if problem := format_problem(model):
        return f"--model: {problem}"
    return missing(model) if model.format and not of_model(model, given) else None


def check(given: str | None, models: Sequence[Model], only_trains: bool) -> None:
    """Beside other work, a model that cannot be trained only makes its own cells unsupported."""
    problems = [_problem(model, given) for model in models]
    if only_trains and all(problems):
        raise UsageError(f"{problems[0]}.")
    if given and not any(model.format for model in models):
        raise UsageError(f"--loss: {models[0].name} is built in, with its own loss. Leave it out.")
