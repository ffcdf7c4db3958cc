"""Splits a plan into Slurm jobs, one per case, so that compared contenders share a node."""

from orchestrator.domain.options import Options
from orchestrator.domain.registry import task_named
from orchestrator.domain.work import Case, CasePlan, Cell, Contender, Plan
from orchestrator.plan.cells import lacking


def _foreseen(case: Case, options: Options, plan: Plan) -> Case:
    """The case without the fields that depend on the node's hardware.

    Cases that differ only in those fields share a job.
    """
    has_layouts = options.layout or any(part.get("layout") for part in plan.suite_parts)
    return (
        task_named(case.task)
        .without_host_defaults(case, options)
        .but(
            layout=None,
            instances=1,
            cores_per_instance=None,
            batch=0 if options.seeks_largest or has_layouts else case.batch,
        )
    )


def devices(options: Options, named: bool) -> tuple[list[str], list[str]]:
    """Resolves the devices as plan/devices.py does, but by --slurm-gpus instead of the host."""
    has_gpu = bool(options.slurm_gpus) and not options.is_pinned
    wanted = [("cuda" if has_gpu else "cpu") if d == "auto" else d for d in options.device]
    chosen = [device for device in wanted if device == "cpu" or has_gpu or named]
    notes = [f"{d} is left out: --slurm-gpus asks for one." for d in wanted if d not in chosen]
    return list({d.removesuffix(":0"): d for d in chosen}.values()) or ["cpu"], notes


def _with_contenders_of(job: CasePlan, other: CasePlan) -> CasePlan:
    """Cases of different parts of a suite may share a job, and yet differ in their contenders."""
    added = lacking((cell.contender for cell in job.cells), (c.contender for c in other.cells))
    unused = list(reversed(other.cells))
    cells = [_take(unused, contender).model_copy(update={"case": job.case}) for contender in added]
    rounds = [[*order, *(cell.id for cell in cells)] for order in job.rounds]
    return job.model_copy(update={"cells": [*job.cells, *cells], "rounds": rounds})


def _take(cells: list[Cell], contender: Contender) -> Cell:
    """Removes the first of these cells that has this contender, and gives it."""
    same = (cell for cell in cells if not lacking([cell.contender], [contender]))
    return cells.pop(cells.index(next(same)))


def jobs(plan: Plan, options: Options) -> list[CasePlan]:
    """One case plan per job, which is a placeholder for the job's cases until it has run."""
    by_case: dict[Case, CasePlan] = {}
    for case_plan in plan.heats:
        case = _foreseen(case_plan.case, options, plan)
        by_case[case] = _with_contenders_of(by_case.get(case, case_plan), case_plan)
    return list(by_case.values())


def belongs(cell: str, job: CasePlan) -> bool:
    return any(cell.startswith(planned.id) for planned in job.cells)


def _renamed(case_plan: CasePlan, job: CasePlan, suffix: str) -> CasePlan:
    unused = list(job.cells)
    ids = {cell.id: _take(unused, cell.contender).id + suffix for cell in case_plan.cells}
    return case_plan.model_copy(
        update={
            "cells": [cell.model_copy(update={"id": ids[cell.id]}) for cell in case_plan.cells],
            "rounds": [[ids[cell] for cell in order] for order in case_plan.rounds],
        }
    )


def share(plan: Plan, job: CasePlan, options: Options) -> Plan:
    """Selects a job's cases from the plan made on its node, with cell ids unique across jobs."""
    wanted = _foreseen(job.case, options, plan)
    of_job = (heat for heat in plan.heats if _foreseen(heat.case, options, plan) == wanted)
    heats = [
        _renamed(case_plan, job, f"-{index + 1}" if index else "")
        for index, case_plan in enumerate(of_job)
    ]
    return plan.model_copy(update={"heats": heats})
