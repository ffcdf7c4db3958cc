"""Works out the sizes of an exported program's inputs, within what it was exported for."""

from collections.abc import Mapping
from typing import Any

from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.work import Case
from orchestrator.sources.torch_file import TorchFile

# torch.export records 2 as the least size of an axis that is free, and yet takes 1.
_LEAST_OF_A_FREE_AXIS = 2


def _batch_axis(model: Model) -> int | str:
    first = next((shape for shape in model.inputs.values() if shape), [])
    return first[0] if len(first) > 1 else 1


def _image_axes(model: Model, side: int) -> dict[str, int]:
    sides = [axis for shape in model.inputs.values() if len(shape) == 4 for axis in shape[2:]]
    if not sides or any(isinstance(axis, int) and axis != side for axis in sides):
        raise UsageError(
            f"--image-size: {model.name} was not exported for {side}x{side} images. Leave it out, "
            "or export the model with dynamic_shapes."
        )
    return {axis: side for axis in sides if isinstance(axis, str)}


def _check_range(model: Model, axis: str, size: int) -> None:
    least, most = (model.loading["axes"][axis][limit] for limit in ("least", "most"))
    least = least if (least or 0) > _LEAST_OF_A_FREE_AXIS else 1
    if size < least or size > (most or size):
        what = "batch" if axis == _batch_axis(model) else f"axis {axis}"
        allowed = f"from {least} to {most}" if most else f"of {least} or more"
        raise UsageError(
            f"{model.name} was exported for a size {allowed} in its {what}, not for {size}. Give "
            "such a size, or export the model again."
        )


class ExportedProgram(TorchFile):
    format = "torch_export"
    description = "a program of torch.export"
    suffix = ".pt2"

    def axis_names(self, model: Model) -> list[str]:
        return list(model.loading["axes"])

    def batch_axes(self, model: Model) -> set[str]:
        return {axis} if isinstance(axis := _batch_axis(model), str) else set()

    def has_dynamic_batch(self, model: Model) -> bool:
        return bool(self.batch_axes(model))

    def fixture_request(self, model: Model, case: Case, axes: Mapping[str, int]) -> dict[str, Any]:
        """The worker is told each size that is known, as INPUT.NUMBER."""
        if not self.has_dynamic_batch(model) and case.batch != model.batch:
            raise UsageError(
                f"--batch: {model.name} was exported for a batch of {model.batch}. Leave it out, "
                "or export the model with dynamic_shapes."
            )
        sizes = _image_axes(model, case.image_size) if case.image_size else {}
        sizes |= {name: axes[name] for name in self.axis_names(model) if name in axes}
        sizes |= dict.fromkeys(self.batch_axes(model), case.batch)
        # A size that is a number is fixed, or is that of the arrays of --inputs.
        by_input = {
            f"{name}.{index}": axis if isinstance(axis, int) else sizes[axis]
            for name, shape in model.inputs.items()
            for index, axis in enumerate(shape)
            if isinstance(axis, int) or axis in sizes
        }
        for axis in sorted(by_input.keys() & model.loading["axes"].keys()):
            _check_range(model, axis, by_input[axis])
        return {"axes": by_input, "shapes": {}}


SOURCE = ExportedProgram()
