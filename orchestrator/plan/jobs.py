"""Sharing a plan out among a cluster's jobs: a case each, so that its contenders share a node."""

from orchestrator.domain.options import Options
from orchestrator.domain.work import Case, CasePlan, Plan


def _foreseen(case: Case, options: Options) -> Case:
    """Without what only the node can tell. Cases that differ in that alone share a job."""
    return case.but(
        layout=None,
        instances=1,
        cores_per_instance=None,
        workers=case.workers if options.workers else None,
        batch=0 if options.seeks_largest or options.layout else case.batch,
    )


def devices(options: Options, named: bool) -> tuple[list[str], list[str]]:
    """As plan/devices.py does for a host, by whether GPUs are asked of the cluster."""
    has_gpu = bool(options.slurm_gpus) and not options.is_pinned
    wanted = [("cuda" if has_gpu else "cpu") if d == "auto" else d for d in options.device]
    chosen = [device for device in wanted if device == "cpu" or has_gpu or named]
    notes = [f"{d} is left out: --slurm-gpus asks for one." for d in wanted if d not in chosen]
    return list({d.removesuffix(":0"): d for d in chosen}.values()) or ["cpu"], notes


def jobs(plan: Plan, options: Options) -> list[CasePlan]:
    """Each stands for its job's cases until that has run."""
    found: dict[Case, CasePlan] = {}
    for heat in plan.heats:
        found.setdefault(_foreseen(heat.case, options), heat)
    return list(found.values())


def belongs(cell: str, job: CasePlan) -> bool:
    return any(cell.startswith(each.id) for each in job.cells)


def _renamed(heat: CasePlan, job: CasePlan, suffix: str) -> CasePlan:
    ids = {own.id: given.id + suffix for own, given in zip(heat.cells, job.cells, strict=True)}
    return heat.model_copy(
        update={
            "cells": [cell.model_copy(update={"id": ids[cell.id]}) for cell in heat.cells],
            "rounds": [[ids[cell] for cell in order] for order in heat.rounds],
        }
    )


def share(plan: Plan, job: CasePlan, options: Options) -> Plan:
    """A job's part of the plan that its node made, with ids that no other job has."""
    wanted = _foreseen(job.case, options)
    own = (heat for heat in plan.heats if _foreseen(heat.case, options) == wanted)
    heats = [_renamed(heat, job, f"-{at + 1}" if at else "") for at, heat in enumerate(own)]
    return plan.model_copy(update={"heats": heats})
