"""Splits a plan into Slurm jobs, one per case, so that compared contenders share a node."""

from orchestrator.domain.options import Options
from orchestrator.domain.registry import task_named
from orchestrator.domain.work import Case, CasePlan, Plan


def _foreseen(case: Case, options: Options) -> Case:
    """The case without the fields that depend on the node's hardware.

    Cases that differ only in those fields share a job.
    """
    return (
        task_named(case.task)
        .without_host_defaults(case, options)
        .but(
            layout=None,
            instances=1,
            cores_per_instance=None,
            batch=0 if options.seeks_largest or options.layout else case.batch,
        )
    )


def devices(options: Options, named: bool) -> tuple[list[str], list[str]]:
    """Resolves the devices as plan/devices.py does, but by --slurm-gpus instead of the host."""
    has_gpu = bool(options.slurm_gpus) and not options.is_pinned
    wanted = [("cuda" if has_gpu else "cpu") if d == "auto" else d for d in options.device]
    chosen = [device for device in wanted if device == "cpu" or has_gpu or named]
    notes = [f"{d} is left out: --slurm-gpus asks for one." for d in wanted if d not in chosen]
    return list({d.removesuffix(":0"): d for d in chosen}.values()) or ["cpu"], notes


def jobs(plan: Plan, options: Options) -> list[CasePlan]:
    """One case plan per job, which is a placeholder for the job's cases until it has run."""
    by_case: dict[Case, CasePlan] = {}
    for case_plan in plan.heats:
        by_case.setdefault(_foreseen(case_plan.case, options), case_plan)
    return list(by_case.values())


def belongs(cell: str, job: CasePlan) -> bool:
    return any(cell.startswith(planned.id) for planned in job.cells)


def _renamed(case_plan: CasePlan, job: CasePlan, suffix: str) -> CasePlan:
    ids = {
        on_node.id: given.id + suffix
        for on_node, given in zip(case_plan.cells, job.cells, strict=True)
    }
    return case_plan.model_copy(
        update={
            "cells": [cell.model_copy(update={"id": ids[cell.id]}) for cell in case_plan.cells],
            "rounds": [[ids[cell] for cell in order] for order in case_plan.rounds],
        }
    )


def share(plan: Plan, job: CasePlan, options: Options) -> Plan:
    """Selects a job's cases from the plan made on its node, with cell ids unique across jobs."""
    wanted = _foreseen(job.case, options)
    of_job = (case_plan for case_plan in plan.heats if _foreseen(case_plan.case, options) == wanted)
    heats = [
        _renamed(case_plan, job, f"-{index + 1}" if index else "")
        for index, case_plan in enumerate(of_job)
    ]
    return plan.model_copy(update={"heats": heats})
