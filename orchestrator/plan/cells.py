"""From options to cells, and the order in which they run."""

import itertools
import random
from collections.abc import Iterator, Sequence

from orchestrator.domain import limits
from orchestrator.domain.catalog import Catalog, Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.host import Host
from orchestrator.domain.options import Options
from orchestrator.domain.work import Case, Cell, Contender, Heat, Plan, rotated
from orchestrator.plan.layouts import Layout, wishes

_DEFAULT_PRECISIONS = {"cpu": ["fp32"], "cuda": ["fp32", "bf16"]}


def _precisions(options: Options, device: str) -> list[str]:
    return options.precision or _DEFAULT_PRECISIONS.get(device.partition(":")[0], ["fp32"])


def check_size(options: Options, contenders: int) -> None:
    """By counting, so that a plan too large is never made."""
    count = contenders * len(options.model) * (len(wishes(options)) or 1)
    count *= len(options.image_size or [0]) * len(options.batch or [0])
    count *= sum(len(_precisions(options, device)) for device in options.device)
    for what, asked, most in (
        ("contenders", contenders, limits.CONTENDERS),
        ("cells", count, limits.CELLS),
        ("runs", count * options.runs, limits.RUNS),
    ):
        if asked > most:
            raise UsageError(
                f"this asks for {asked:,} {what}, and one result holds at most {most:,}. "
                "Shorten a list, or split the work."
            )


def _cases(options: Options, model: Model, device: str, layout: Layout) -> Iterator[Case]:
    sizes: list[int | None] = [*(options.image_size or ())] or [model.image_size]
    batches = options.batch or [layout.batch or model.batch]
    axes = ",".join(f"{name}={size}" for name, size in options.axes.items() if model.format)
    for size, precision, batch in itertools.product(sizes, _precisions(options, device), batches):
        yield Case(
            model=model.name,
            image_size=size,
            task=options.task,
            scenario=options.scenario,
            device=device,
            precision=precision,
            batch=batch,
            axes=axes or None,
            layout=layout.label,
            instances=len(layout.placements) or 1,
            cores_per_instance=len(layout.placements[0].cpus) if layout.placements else None,
        )


def rounds(ids: list[str], count: int, seed: str) -> list[list[str]]:
    """A seeded order, rotated by one each round, so that every cell takes every place in turn."""
    order = random.Random(seed).sample(ids, len(ids))
    return [rotated(order, r) for r in range(count)]


def plan(
    options: Options,
    contenders: list[Contender],
    threads: int,
    catalog: Catalog,
    layouts: Sequence[Layout] = (Layout(),),
) -> Plan:
    """`options.device` must be resolved already: no `auto`."""
    check_size(options, len(contenders))
    placed = {
        case: layout.placements
        for name, device, layout in itertools.product(options.model, options.device, layouts)
        for case in _cases(options, catalog.model(name), device, layout)
    }
    heats, numbers = [], itertools.count(1)
    for case, placements in placed.items():
        cells = [
            Cell(id=f"{next(numbers):03d}-{each.framework}-{each.path}", contender=each, case=case)
            for each in contenders
        ]
        order = rounds([cell.id for cell in cells], options.runs, f"{options.seed} {case}")
        heats.append(Heat(case=case, cells=cells, rounds=order, placements=list(placements)))
    return Plan(seed=options.seed, threads=threads, heats=heats)


def check_inputs_fit(planned: Plan, host: Host) -> None:
    """The fixture maker holds an input batch a few times over; refuse one that it never could."""
    sizes = ((heat.case.batch, heat.case.image_size or 0) for heat in planned.heats)
    batch, size = max(sizes, key=lambda each: each[0] * each[1] ** 2)
    needed = batch * size * size * 3 * 4
    if 3 * needed > host.memory_bytes:
        raise UsageError(
            f"a batch of {batch} at {size}x{size} is {needed / 1e9:.0f} GB of input alone, "
            f"and this host has {host.memory_bytes / 1e9:.0f} GB of memory. "
            "Lower --batch or --image-size."
        )


def schedule(asked: str, case: Case, workers: int, catalog: Catalog, host: Host) -> str:
    if asked != "auto":
        return asked
    # A framework with its weights loaded and compiled, and the case's activations.
    model, pixels = catalog.models[case.model], case.batch * (case.image_size or 0) ** 2
    each = 1.5e9 + model.bytes_at_rest + pixels * model.bytes_per_pixel
    fits = workers * case.instances * each < 0.8 * host.available_bytes
    return "alternate" if case.device_kind == "cpu" and fits else "sequential"
