"""From options to cells, and the order in which they run."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence

from orchestrator.domain import limits
from orchestrator.domain.catalog import Catalog
from orchestrator.domain.errors import UsageError
from orchestrator.domain.host import Host
from orchestrator.domain.options import Options
from orchestrator.domain.registry import task_named
from orchestrator.domain.work import Case, CasePlan, Cell, Contender, Plan, rotated
from orchestrator.plan import cases, costs
from orchestrator.plan.contenders import for_task
from orchestrator.plan.layouts import Layout, wishes


def check_size(options: Options, contenders: int, catalog: Catalog, threads: int = 1) -> None:
    """Refuses a plan that is too large. It only counts, so the refusal is quick."""
    count = contenders * (len(wishes(options)) or 1)
    count *= sum(
        math.prod(map(len, cases.axes(options, task, model, device, threads).values()))
        for task, model in cases.subjects(options, catalog)
        for device in options.device
    )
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


def _placed(
    options: Options,
    threads: int,
    catalog: Catalog,
    layouts: Sequence[Layout],
    largest: cases.Largest,
) -> Iterator[tuple[Case, Layout]]:
    subjects = cases.subjects(options, catalog)
    for (task, model), device, layout in itertools.product(subjects, options.device, layouts):
        own_batch = {"batch": [layout.batch]} if layout.batch and not options.batch else {}
        cores = len(layout.placements[0].cpus) if layout.placements else None
        placed = {"layout": layout.label, "instances": len(layout.placements) or 1}
        for case in cases.cases(
            options.model_copy(update=own_batch), task, model, device, threads, largest
        ):
            yield case.but(**placed, cores_per_instance=cores), layout


def rounds(ids: list[str], count: int, seed: str) -> list[list[str]]:
    """A seeded order, rotated by one each round, so that every cell takes every place in turn."""
    order = random.Random(seed).sample(ids, len(ids))
    return [rotated(order, shift) for shift in range(count)]


def plan(
    options: Options,
    contenders: list[Contender],
    threads: int,
    catalog: Catalog,
    layouts: Sequence[Layout] = (Layout(),),
    largest: cases.Largest | None = None,
) -> Plan:
    """Builds the plan of all cases and cells. `options.device` must no longer contain `auto`."""
    check_size(options, len(contenders), catalog, threads)
    heats, numbers = [], itertools.count(1)
    for case, layout in dict(_placed(options, threads, catalog, layouts, largest or {})).items():
        model = catalog.models[case.model]
        cells = [
            Cell(
                id=f"{next(numbers):03d}-{contender.framework}-{contender.path}",
                contender=contender,
                case=case,
            )
            for contender in (for_task(entered, case.task, catalog) for entered in contenders)
        ]
        case_plan = CasePlan(
            case=case,
            cells=cells,
            rounds=rounds([cell.id for cell in cells], options.runs, f"{options.seed} {case}"),
            placements=list(layout.placements),
            unit=cases.unit(model, case),
            epoch=task_named(case.task).epoch(options, model, case),
        )
        heats.append(case_plan)
    return Plan(seed=options.seed, threads=threads, heats=heats)


def schedule(options: Options, case: Case, workers: int, catalog: Catalog, host: Host) -> str:
    if options.schedule != "auto":
        return options.schedule
    worker_bytes = costs.memory_bytes(catalog.models[case.model], case)
    all_fit = workers * case.instances * worker_bytes < 0.8 * host.available_bytes
    if case.device_kind == "cpu" and all_fit and not options.seeks_largest:
        return "alternate"
    return "sequential"
