"""What Fairlap decides about a Slurm job, where no cluster is needed."""

import pytest

from orchestrator.app.slurm.job_timers import ConditionTimer
from orchestrator.runtimes import sbatch_variables
from orchestrator.runtimes.slurm import Queued
from orchestrator.store import jobs
from orchestrator.store.jobs import JobFolder
from orchestrator.store.results import ResultFolder
from tests import results


def test_a_condition_is_overdue_only_once_it_has_lasted_without_a_break():
    timer = ConditionTimer(300)
    assert timer.overdue({1: "BadConstraints", 2: "InvalidQOS", 3: "InvalidQOS"}, now=0) == []
    assert timer.overdue({1: "BadConstraints", 3: "PartitionConfig"}, now=299) == []
    assert timer.overdue({1: "BadConstraints", 2: "InvalidQOS", 3: "PartitionConfig"}, 300) == [1]


def test_a_job_that_may_be_waiting_for_drained_nodes_is_not_hopeless():
    assert not Queued("7", "PENDING", "PartitionNodeLimit").is_hopeless
    assert Queued("7", "PENDING", "PartitionTimeLimit").is_hopeless


@pytest.mark.parametrize(
    ("options", "ignored"),
    [
        ([], ["JOB_NAME"]),
        (["partition", "time"], ["JOB_NAME", "PARTITION", "TIMELIMIT"]),
        (["gres", "mem"], ["GPUS", "JOB_NAME", "MEM_PER_CPU"]),
        (["account"], ["ACCOUNT", "JOB_NAME"]),
    ],
)
def test_only_the_variables_for_options_that_are_set_are_ignored(monkeypatch, options, ignored):
    for name in ("ACCOUNT", "GPUS", "JOB_NAME", "MEM_PER_CPU", "PARTITION", "TIMELIMIT"):
        monkeypatch.setenv(f"SBATCH_{name}", "1")
    assert sbatch_variables.overriding(options) == [f"SBATCH_{name}" for name in ignored]


@pytest.fixture
def result(tmp_path):
    """With one job, which has stored all of its runs."""
    manifest, runs = results.measured()
    result = ResultFolder(tmp_path / "result")
    result.write("manifest.json", manifest.model_copy(update={"jobs": manifest.plan.heats}))
    job = JobFolder(result, 1)
    job.write("manifest.json", manifest)
    for run in runs:
        job.add_run(run)
    return result


def test_a_jobs_files_have_arrived_only_when_all_of_them_are_seen(result):
    job = JobFolder(result, 1)
    assert not job.has_arrived("7")
    job.mark_ended("7")
    assert (job.has_arrived("7"), job.has_arrived("8")) == (True, False)
    min(job.path.glob("runs/*")).unlink()
    assert not job.has_arrived("7")


def test_a_damaged_file_never_replaces_a_sound_one_between_a_job_and_its_result(result):
    whole = result.runs(jobs.fold(result, [1]))
    min(result.path.glob("runs/*")).write_bytes(b"")
    max(JobFolder(result, 1).path.glob("runs/*")).write_bytes(b"")
    assert (result.runs(jobs.fold(result, [1])), len(whole)) == (whole, 15)
