"""The job file, which tells a worker what to run."""

from typing import Any

from orchestrator.domain.registry import task_named
from orchestrator.domain.work import Case
from orchestrator.measure.stored_fixture import StoredFixture


def job_for(
    case: Case, fixture: StoredFixture, threads: int, path: str, settings: dict[str, Any]
) -> dict[str, Any]:
    return {
        **case.model_dump(include={"model", "image_size", "batch", "precision"}),
        "task": task_named(case.task).worker_task,
        "definition": fixture.model.definition,
        "thinning": fixture.model.thinning,
        "host_inputs": case.inputs == "host",
        "copy": case.transfer,
        "workers": case.workers,
        "device": case.device_kind,
        "threads": threads,
        "path": path,
        "settings": settings,
        "flop": (fixture.record.flop_per_sample or 0) * case.batch,
    }
