"""Options that cannot go together."""

from orchestrator.domain.catalog import Catalog, Model
from orchestrator.domain.errors import UsageError, unknown
from orchestrator.domain.options import Options, flag
from orchestrator.sources.onnx_file.shapes import check_axes, has_dynamic_batch


def _check_layouts(options: Options) -> None:
    if options.layout and (options.instances or options.cores_per_instance):
        raise UsageError("--layout says what --instances and --cores-per-instance do. Keep one.")
    if options.is_pinned and options.threads:
        raise UsageError(
            "an instance has a thread for each of its cores, so --threads cannot go with "
            "instances. Use --cores-per-instance."
        )
    if options.is_pinned and (options.seeks_largest or "loader" in options.tasks):
        raise UsageError("instances go with neither --batch max nor --task loader. Keep one.")
    if options.is_pinned and set(options.device) - {"auto", "cpu"}:
        raise UsageError("instances share out a processor's cores. Use --device cpu.")


# Each flag, and the tasks of which it needs one.
_TASKS_OF = {
    "matrix_size": ("matmul",),
    "transfer_size": ("transfer",),
    "workers": ("loader",),
    "epoch_samples": ("training",),
    "latency_budget": ("inference", "loader"),
    **dict.fromkeys(
        ("model", "batch", "image_size", "sequence_length", "inputs", "weights", "dataset"),
        ("inference", "training", "loader"),
    ),
}


def check_flags(options: Options, given: set[str], catalog: Catalog) -> None:
    """`given` are the flags on the command line: a suite's may be left over from its own tasks."""
    models = [catalog.model(name) for name in options.model]
    if "image_size" in given and all(model.sequence_length for model in models):
        raise UsageError(f"--image-size: {models[0].name} takes text. Use --sequence-length.")
    for name in sorted(name for name in given if name.startswith("slurm_") and not options.slurm):
        raise UsageError(f"{flag(name)} does nothing without --slurm. Add that, or leave it out.")
    for name in sorted(given & _TASKS_OF.keys()):
        if not set(_TASKS_OF[name]) & set(options.tasks):
            raise UsageError(
                f"{flag(name)} does nothing for --task {options.task}. Leave it out, or add "
                f"--task {_TASKS_OF[name][0]}."
            )


def _check_sizes(options: Options, models: list[Model], built_in: list[str]) -> None:
    texts = [model for model in models if model.sequence_length]
    if options.sequence_length and not texts:
        raise UsageError(
            "--sequence-length is for the built-in models of text, such as bert-base. Leave it "
            "out; your own model takes --axes."
        )
    if len(texts) == len(models) and options.tasks == ["loader"]:
        raise UsageError("--task loader decodes photos. Give a model for images, such as resnet50.")
    if len(texts) == len(models) and options.dataset != "synthetic":
        raise UsageError(f"--dataset holds images, and {texts[0].name} takes text. Leave it out.")
    names = [model.name.lower() for model in models]
    for name in (
        each.rpartition("=")[0] for each in options.image_size or () if isinstance(each, str)
    ):
        if name not in (*names, *built_in):
            raise UsageError(f"--image-size: {unknown('model', name, names)}")
    for model in models:
        if model.longest and max(options.sequence_length or [0]) > model.longest:
            raise UsageError(
                f"--sequence-length: {model.name} takes at most {model.longest} tokens."
            )
        if min(options.image_sizes(model.name) or [model.smallest]) < model.smallest:
            raise UsageError(f"--image-size: {model.name} needs at least {model.smallest}.")


def _check_models(options: Options, catalog: Catalog) -> None:
    models = [catalog.model(name) for name in options.model]
    for model in (model for model in models if "inference" not in model.tasks):
        raise UsageError(f"--model: {model.name} is a task. Write --task {model.name}.")
    check_axes(options.axes, models)
    _check_sizes(options, models, list(catalog.models))
    for model in (model for model in models if model.format):
        if options.weights:
            raise UsageError(f"--weights: {model.name} brings its own. Leave it out.")
        if options.seeks_largest and not has_dynamic_batch(model):
            raise UsageError(f"--batch max: the batch of {model.name} is fixed. Leave it out.")
        takes_photos = options.dataset != "synthetic" or "loader" in options.tasks
        if takes_photos and not (options.image_sizes(model.name) or model.image_size):
            raise UsageError(
                f"--dataset: the size of {model.name}'s images is unknown. Add --image-size."
            )


def check(options: Options, catalog: Catalog, contenders: int) -> None:
    if options.fail_slower is not None and contenders < 2:
        raise UsageError(
            "--fail-slower holds each contender against the first, so it needs two. To gate on an "
            "earlier result, use `orchestrate compare OLD NEW --fail-slower`."
        )
    if options.quick and (options.until or options.settle):
        other = "--until" if options.until else "--settle"
        raise UsageError(f"--quick gives no verdicts, so it cannot go with {other}. Keep one.")
    if options.seeks_largest and "loader" in options.tasks:
        raise UsageError("--task loader has no largest batch. Give --batch as a number.")
    if options.latency_budget and options.scenario != "latency":
        raise UsageError("--latency-budget needs each pass's time. Leave --scenario out.")
    if options.slurm and options.runtime == "docker":
        raise UsageError("--slurm uses the local runtime on the nodes. Leave --runtime out.")
    _check_layouts(options)
    _check_models(options, catalog)
