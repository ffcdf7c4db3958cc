"""Builds the job file, which tells a worker what to run."""

from typing import Any

from orchestrator.domain.protocol import PROTOCOL_VERSION, Job
from orchestrator.domain.registry import task_named
from orchestrator.domain.work import Case
from orchestrator.measure.stored_fixture import StoredFixture
from orchestrator.store import shipped


def job_for(
    case: Case, fixture: StoredFixture, threads: int, path: str, settings: dict[str, Any]
) -> dict[str, Any]:
    job = Job(
        protocol_version=PROTOCOL_VERSION,
        model=case.model,
        task=task_named(case.task).worker_task,
        image_size=case.image_size,
        batch=case.batch,
        device=case.device_kind,
        precision=case.precision,
        threads=threads,
        path=path,
        settings=settings,
        flop=(fixture.record.flop_per_sample or 0) * case.batch,
        definition=fixture.model.definition,
        host_inputs=case.inputs == "host",
        copy=case.transfer,
        workers=case.workers,
        thinning=fixture.model.thinning,
        parameters=dict(case.parameters),
    )
    if shipped.has_unversioned_harness() and not job.parameters:
        # That harness fails on a key that it does not know, so it gets a job of version 1.
        return job.model_dump(by_alias=True, exclude={"protocol_version", "parameters"})
    return job.model_dump(by_alias=True)
