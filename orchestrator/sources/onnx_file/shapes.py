"""The sizes of an ONNX file's inputs in a case."""

from collections.abc import Mapping

from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import UsageError, unknown
from orchestrator.domain.work import Case


def _refusal(model: Model, why: str) -> UsageError:
    return UsageError(f"--model: cannot use {model.about}: {why}.")


def _batch_axes(model: Model) -> set[str]:
    """The dynamic axes that are named like it, else the first ones."""
    dynamic = [
        (at, n) for s in model.inputs.values() for at, n in enumerate(s) if isinstance(n, str)
    ]
    return {name for _, name in dynamic if "batch" in name} or {n for at, n in dynamic if at == 0}


def has_dynamic_batch(model: Model) -> bool:
    return model.format != "onnx" or bool(_batch_axes(model))


def _check_fixed(model: Model, case: Case) -> None:
    if case.batch != model.batch and not _batch_axes(model):
        raise _refusal(
            model,
            f"its batch is fixed at {model.batch}. Leave --batch out, or export it with a dynamic "
            "first axis",
        )
    sides = [shape[2:] for shape in model.inputs.values() if len(shape) == 4]
    fits = (all(isinstance(n, str) or n == case.image_size for n in each) for each in sides)
    if case.image_size and not any(fits):
        size = f"{case.image_size}x{case.image_size}"
        raise _refusal(model, f"it takes no {size} images, channels first. Leave --image-size out")


def shapes(model: Model, case: Case, axes: Mapping[str, int]) -> dict[str, list[int]]:
    _check_fixed(model, case)
    sizes: dict[str | int, int] = {}
    for shape in model.inputs.values():
        if len(shape) == 4 and case.image_size:
            sizes |= dict.fromkeys(shape[2:], case.image_size)
    sizes.update({**axes, **dict.fromkeys(_batch_axes(model), case.batch)}.items())
    dynamic = (n for shape in model.inputs.values() for n in shape if isinstance(n, str))
    if unsized := [name for name in dict.fromkeys(dynamic) if name not in sizes]:
        wanted = ",".join(f"{name}=SIZE" for name in unsized)
        raise _refusal(model, f"it has dynamic axes. Give their sizes: --axes {wanted}")
    return {
        name: [each if isinstance(each, int) else sizes[each] for each in shape]
        for name, shape in model.inputs.items()
    }


def check_axes(axes: Mapping[str, int], models: list[Model]) -> None:
    """A factory's parameters are known only to its worker."""
    for name in axes:
        if "batch" in name or any(name in _batch_axes(model) for model in models):
            raise UsageError(f"--axes: {name} is the batch. Give it with --batch.")
    if not axes or any(model.format == "torch" for model in models):
        return
    known = [n for m in models for shape in m.inputs.values() for n in shape if isinstance(n, str)]
    if not known:
        raise UsageError("--axes: no model here has a dynamic axis. Leave it out.")
    for name in sorted(axes.keys() - known):
        raise UsageError(f"--axes: {unknown('axis', name, known)}")
