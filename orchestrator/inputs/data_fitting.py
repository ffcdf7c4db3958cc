"""Whether the data of `--inputs` suits a model, and what it adds: packages and sizes of axes."""

from pathlib import Path

from orchestrator.domain.catalog import Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.model_source import source_of
from orchestrator.domain.options import Options
from orchestrator.domain.registry import task_named
from orchestrator.domain.task import requested_tasks
from orchestrator.inputs import array_files, datasets, processors, user_data
from orchestrator.inputs.processors import Kind
from orchestrator.inputs.user_data import UserData
from orchestrator.plan import own_axes
from orchestrator.store import hostpaths

_DEFAULT_TOKENS = 128


def _requirements(model: Model, kind: Kind) -> list[str]:
    """The packages with which the fixture maker reads the data, where it may lack them."""
    processor = processors.find(model, kind)
    needed = [processor.library] if processor and model.format != "hub" else []
    if kind == "images" and model.reference != "pytorch":
        needed.append("pillow")
    if kind == "audio":
        needed += ["soundfile", "soxr"]
    return needed


def _array_shapes(model: Model, given: str) -> dict[str, list[int]]:
    """The shape of the array for each input that has one, by name or else by position."""
    try:
        shapes = array_files.read(hostpaths.reach(given), Path(given).suffix.lower()).shapes
    except (UsageError, OSError) as error:
        raise user_data.refusal(given, error) from None
    by_name = {name: shapes[name] for name in model.inputs if name in shapes}
    return by_name or dict(zip(model.inputs, shapes.values(), strict=False))


def _sizes_from_arrays(model: Model, given: str, options: Options) -> dict[str, int]:
    shapes, sizes = _array_shapes(model, given), dict[str, int]()
    for name, shape in shapes.items():
        # The last axes are matched, since an array's first one may count samples.
        for axis, size in zip(reversed(model.inputs[name]), reversed(shape), strict=False):
            if isinstance(axis, str):
                sizes.setdefault(axis, size)
    # A dynamic first axis usually is the batch. It is not if the arrays have no rows in common, as
    # with a graph's nodes and edges, or if each sample is a whole input.
    batch_axes = source_of(model).batch_axes(model)
    has_rows = len({shape[0] for shape in shapes.values() if shape}) <= 1 and all(
        len(shape) <= len(model.inputs[name]) for name, shape in shapes.items()
    )
    is_named = options.batch or own_axes.batches(options, model) or "batch" in "".join(batch_axes)
    if has_rows or is_named:
        return {axis: size for axis, size in sizes.items() if axis not in batch_axes}
    return sizes


def _axis_sizes(model: Model, kind: Kind, given: str, options: Options) -> dict[str, int]:
    """The sizes that the data gives to the dynamic axes that the user gave none."""
    sizes = _sizes_from_arrays(model, given, options) if kind == "arrays" else {}
    if kind == "sentences":
        last_axes = (axes[-1] for axes in model.inputs.values() if len(axes) == 2)
        sizes = {axis: _DEFAULT_TOKENS for axis in last_axes if isinstance(axis, str)}
    taken: set[str | int] = {*own_axes.swept(options, model)}
    if options.image_sizes(model.name):
        for axes in (axes for axes in model.inputs.values() if len(axes) == 4):
            taken.update(axes[1:3] if axes[3] in (1, 3) else axes[2:])
    return {axis: size for axis, size in sizes.items() if axis not in taken}


def fitted(model: Model, options: Options) -> Model:
    """The user's model, with what it needs to take the data. Without data it is unchanged."""
    if not (given := options.input_data):
        return model
    kind, _ = user_data.identify(given)
    if kind == "images" and model.format == "hub" and not model.loading["image_size"]:
        taken = "audio" if model.loading["takes_audio"] else "text"
        raise UsageError(f"--inputs holds images, and {model.name} takes {taken}. Leave it out.")
    sizes = _axis_sizes(model, kind, given, options) if model.inputs else {}
    inputs = {
        name: [sizes.get(axis, axis) if isinstance(axis, str) else axis for axis in axes]
        for name, axes in model.inputs.items()
    }
    requirements = list(dict.fromkeys([*model.requirements, *_requirements(model, kind)]))
    return model.model_copy(update={"inputs": inputs, "requirements": requirements})


def check(options: Options, models: list[Model], data: UserData) -> None:
    """Refuses data that the run could not use."""
    if options.dataset != datasets.SYNTHETIC:
        raise UsageError("--inputs and --dataset both name the model's data. Keep one.")
    if len([value for value in options.inputs if value not in options.input_placements]) > 1:
        raise UsageError("--inputs takes one file or folder of data. Put the samples together.")
    tasks = [task for task in requested_tasks(options) if "dataset" in task.option_names]
    if not tasks:
        raise UsageError(f"--inputs: --task {options.task} takes no data. Leave {data.name} out.")
    for task in tasks:
        trains_own_models = task.updates_weights and all(model.format for model in models)
        takes_any_data = trains_own_models or task_named(task.worker_task).classifies_photos
        if data.kind != "images" and not takes_any_data:
            raise UsageError(
                f"--inputs: --task {task.name} takes a folder of images, but no {data.kind}. "
                "Leave one of the two out."
            )
    if data.kind == "images" and all(m.sequence_length and not m.format for m in models):
        raise UsageError(f"--inputs holds images, and {models[0].takes_instead}. Leave it out.")
    for model in models:
        processors.find(model, data.kind)
