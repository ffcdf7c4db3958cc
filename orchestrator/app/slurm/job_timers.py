"""How long Fairlap waits before it believes bad news about a Slurm job."""

from collections.abc import Mapping

# squeue shows one of a job's reasons for waiting, which can change with the scheduler's next pass,
# by default a minute later. This also leaves time to correct the job with `scontrol update`.
HOPELESS_FOR_S = 300.0
# By default an NFS client trusts what it knows of a folder, missing files included, for up to 60 s
# (acdirmax and lookupcache in the nfs(5) manual).
FILES_ARRIVE_WITHIN_S = 75.0


class ConditionTimer:
    """Times how long each job has been in the same condition, over consecutive observations."""

    def __init__(self, limit_s: float) -> None:
        self.limit_s = limit_s
        self._since: dict[tuple[int, str], float] = {}

    def is_new(self, job: int, condition: str) -> bool:
        return (job, condition) not in self._since

    def overdue(self, conditions: Mapping[int, str], now: float) -> list[int]:
        """Records the jobs' present conditions, and gives the jobs that have reached the limit."""
        self._since = {seen: self._since.get(seen, now) for seen in conditions.items()}
        return [job for (job, _), since in self._since.items() if now - since >= self.limit_s]
