"""From options to cells, and the order in which they run."""

import itertools
import random

from orchestrator.domain import limits
from orchestrator.domain.catalog import Catalog, Framework
from orchestrator.domain.errors import UsageError
from orchestrator.domain.host import Host
from orchestrator.domain.options import Options
from orchestrator.domain.work import BEST, Case, Cell, Contender, Heat, Plan, rotated

_DEFAULT_PRECISIONS = {"cpu": ["fp32"], "cuda": ["fp32", "bf16"]}
_FIRST_WITH_BF16 = (8, 0)


def _precisions(options: Options, device: str) -> list[str]:
    return options.precision or _DEFAULT_PRECISIONS.get(device.partition(":")[0], ["fp32"])


def check_size(options: Options, contenders: int) -> None:
    """By counting, so that a plan too large is never made."""
    count = contenders * len(options.model) * len(options.image_size) * len(options.batch)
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


def cases(options: Options) -> list[Case]:
    return [
        Case(
            model=model,
            image_size=size,
            task=options.task,
            scenario=options.scenario,
            device=device,
            precision=precision,
            batch=batch,
        )
        for model, size, device in itertools.product(
            options.model, options.image_size, options.device
        )
        for precision in _precisions(options, device)
        for batch in options.batch
    ]


def rounds(ids: list[str], count: int, seed: str) -> list[list[str]]:
    """A seeded order, rotated by one each round, so that every cell takes every place in turn."""
    order = random.Random(seed).sample(ids, len(ids))
    return [rotated(order, r) for r in range(count)]


def plan(options: Options, contenders: list[Contender], threads: int) -> Plan:
    """`options.device` must be resolved already: no `auto`."""
    check_size(options, len(contenders))
    heats, numbers = [], itertools.count(1)
    for case in cases(options):
        cells = [
            Cell(id=f"{next(numbers):03d}-{each.framework}-{each.path}", contender=each, case=case)
            for each in contenders
        ]
        order = rounds([cell.id for cell in cells], options.runs, f"{options.seed} {case}")
        heats.append(Heat(case=case, cells=cells, rounds=order))
    return Plan(seed=options.seed, threads=threads, heats=heats)


def unsupported(cell: Cell, framework: Framework, host: Host) -> str | None:
    """Why this cell cannot be measured, where that is known beforehand."""
    case, path = cell.case, cell.contender.path
    if case.model not in framework.models:
        return f"{framework.title} has no definition of {case.model}"
    precisions = framework.precisions.get(case.device_kind, [])
    if case.precision not in precisions:
        return (
            f"Fairlap runs {framework.title} on {case.device_kind} in "
            f"{' and '.join(precisions) or 'no precision'}, not in {case.precision}"
        )
    if path != BEST and case.device_kind not in framework.paths[path].devices:
        return f"the path {path} is for {' and '.join(framework.paths[path].devices)} only"
    if case.precision == "bf16":
        if case.device_kind == "cpu" and not host.cpu_bf16:
            return "this processor has no bf16 instructions"
        if case.device_kind == "cuda" and host.gpus[case.gpu_index].capability < _FIRST_WITH_BF16:
            return "bf16 needs a GPU of compute capability 8.0 or later"
    return None


def check_inputs_fit(options: Options, host: Host) -> None:
    """The fixture maker holds an input batch a few times over; refuse one that it never could."""
    batch, size = max(options.batch), max(options.image_size)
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
    each = 1.5e9 + case.batch * case.image_size**2 * catalog.models[case.model].bytes_per_pixel
    fits = workers * each < 0.8 * host.available_bytes
    return "alternate" if case.device_kind == "cpu" and fits else "sequential"
