"""The cases that the options ask for."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from orchestrator.domain.catalog import Catalog, Model
from orchestrator.domain.host import Host
from orchestrator.domain.options import MAX, Options
from orchestrator.domain.work import Case, Unit
from orchestrator.plan.support import gpu_computes_in

# What --batch max found: for each case with a batch of 0, those that its contenders reached.
Largest = Mapping[Case, Sequence[int]]
Axes = dict[str, Sequence[Any]]

_DEFAULT_PRECISIONS = {"cpu": ["fp32"], "cuda": ["fp32", "bf16"]}
_TRANSFERS = {
    "cpu": ["host to host"],
    "cuda": [
        f"{way}, {memory}"
        for way in ("host to device", "device to host")
        for memory in ("pageable", "pinned")
    ],
}


def _kind(device: str) -> str:
    return "cuda" if device.startswith("cuda") else "cpu"


def _requested_precisions(options: Options, kind: str) -> list[str]:
    given = (each.rpartition("=") for each in options.precision or ())
    return list(dict.fromkeys(name for on, _, name in given if on in ("", kind)))


def _precisions(options: Options, device: str) -> list[str]:
    return _requested_precisions(options, _kind(device)) or _DEFAULT_PRECISIONS[_kind(device)]


def with_gpu_precisions(options: Options, host: Host) -> Options:
    """Where no precision is asked for and a GPU in use lacks bf16, asks for fp16 in its place.

    All the GPUs get the same precisions, so that their results can be compared. `options.device`
    must be resolved already.
    """
    on_gpus = (device for device in options.device if _kind(device) == "cuda")
    gpus = [host.gpus[int(device.partition(":")[2] or 0)] for device in on_gpus]
    if _requested_precisions(options, "cuda") or all(gpu_computes_in(g, "bf16") for g in gpus):
        return options
    added = [f"cuda={p}" for p in ("fp32", "fp16") if all(gpu_computes_in(g, p) for g in gpus)]
    return options.model_copy(update={"precision": [*(options.precision or ()), *added]})


def _batches(options: Options, model: Model) -> list[int | str]:
    """Each device's own on all of them, so that they can be compared."""
    own = sorted({model.batch_on(_kind(device)) for device in options.device})
    return options.batch or [*own]


def _workers(threads: int) -> list[int]:
    return sorted({threads, *(2**n for n in range(threads.bit_length()))})


def axes(options: Options, task: str, model: Model, device: str, threads: int) -> Axes:
    """The values that each of a case's fields takes. The last varies fastest."""
    precisions, kind = _precisions(options, device), _kind(device)
    if task == "matmul":
        return {"precision": precisions, "size": options.matrix_size or model.sizes}
    if task == "transfer":
        return {"transfer": _TRANSFERS[kind], "size": options.transfer_size or model.sizes}
    found: Axes = {}
    if model.sequence_length:
        found["sequence_length"] = options.sequence_length or [model.sequence_length]
    else:
        found["image_size"] = [*options.image_sizes(model.name)] or [model.image_size]
    if task == "loader":
        workers = options.workers or _workers(threads)
        return found | {"device": ["cpu"], "batch": _batches(options, model), "workers": workers}
    more: Axes = {"inputs": options.inputs, "precision": precisions}
    return found | more | {"batch": _batches(options, model)}


def subjects(options: Options, catalog: Catalog) -> Iterator[tuple[str, Model]]:
    """Each task with each model that it runs. A loader needs a model's speed to be held against."""
    tasks = options.tasks
    if "loader" in tasks and not {"inference", "training"} & set(tasks):
        tasks.append("inference")
    for task in tasks:
        own = [model for model in catalog.models.values() if model.tasks == [task]]
        for model in own or map(catalog.model, options.model):
            if task != "loader" or not model.sequence_length:
                yield task, model


def cases(
    options: Options, task: str, model: Model, device: str, threads: int, largest: Largest
) -> Iterator[Case]:
    sizes = ",".join(f"{name}={size}" for name, size in options.axes.items() if model.format)
    shared = {"model": model.name, "task": task, "device": device, "axes": sizes or None}
    # A loader's batches come in bursts, so only many together have a time.
    shared["scenario"] = "throughput" if task == "loader" else options.scenario
    swept = axes(options, task, model, device, threads)
    for values in itertools.product(*swept.values()):
        fields = {"image_size": None, "precision": "fp32", "batch": 1, **shared}
        fields |= dict(zip(swept, values, strict=True))
        if fields["batch"] != MAX:
            yield Case.model_validate(fields)
            continue
        case = Case.model_validate(fields | {"batch": 0})
        for batch in sorted(set(largest.get(case, ()))) or [model.batch_on(_kind(device))]:
            yield case.but(batch=batch)


def unit(model: Model, case: Case) -> Unit:
    per_sample = {"tokens": case.sequence_length, "GB": (case.size or 0) / 1e9}.get(model.unit)
    return Unit(name=model.unit, per_sample=per_sample or 1)
