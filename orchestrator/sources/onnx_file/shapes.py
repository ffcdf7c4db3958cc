"""The sizes of an ONNX file's inputs in a case."""

from collections.abc import Mapping

from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.work import Case
from orchestrator.released_names import moved_from


def _refusal(model: Model, why: str) -> UsageError:
    return UsageError(f"--model: cannot use {model.about}: {why}.")


def dynamic_axes(model: Model) -> list[str]:
    names = (axis for shape in model.inputs.values() for axis in shape if isinstance(axis, str))
    return list(dict.fromkeys(names))


def batch_axes(model: Model) -> set[str]:
    """The dynamic axes with "batch" in their name, or else those that come first in an input."""
    first_axes = {shape[0] for shape in model.inputs.values() if shape}
    named = {name for name in dynamic_axes(model) if "batch" in name}
    return named or {name for name in dynamic_axes(model) if name in first_axes}


def has_dynamic_batch(model: Model) -> bool:
    return model.format != "onnx" or bool(batch_axes(model))


def _check_fixed_sizes(model: Model, case: Case) -> None:
    if case.batch != model.batch and not batch_axes(model):
        raise _refusal(
            model,
            f"its batch is fixed at {model.batch}. Leave --batch out, or export it with a dynamic "
            "first axis",
        )
    images = [shape[2:] for shape in model.inputs.values() if len(shape) == 4]
    fits = (
        all(isinstance(side, str) or side == case.image_size for side in sides) for sides in images
    )
    if case.image_size and not any(fits):
        size = f"{case.image_size}x{case.image_size}"
        raise _refusal(model, f"it takes no {size} images, channels first. Leave --image-size out")


def shapes(model: Model, case: Case, axes: Mapping[str, int]) -> dict[str, list[int]]:
    _check_fixed_sizes(model, case)
    sizes: dict[str | int, int] = {}
    for shape in model.inputs.values():
        if len(shape) == 4 and case.image_size:
            sizes |= dict.fromkeys(shape[2:], case.image_size)
    sizes.update({**dict.fromkeys(batch_axes(model), case.batch), **axes}.items())
    if unsized := [name for name in dynamic_axes(model) if name not in sizes]:
        wanted = ",".join(f"{name}=SIZE" for name in unsized)
        raise _refusal(model, f"it has dynamic axes. Give their sizes: --axes {wanted}")
    return {
        name: [axis if isinstance(axis, int) else sizes[axis] for axis in shape]
        for name, shape in model.inputs.items()
    }


__getattr__ = moved_from(__name__, check_axes="plan.conflicts")
