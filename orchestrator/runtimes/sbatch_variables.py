"""The user's SBATCH_* variables that would override what Fairlap asks Slurm for.

sbatch lets a variable win over the job script, which is where submitit puts every option (the
sbatch manual, "Input environment variables").
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager

MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")

# Fairlap finds its jobs by name on this cluster, reads their logs and waits for them itself. A job
# needs the submitter's environment to find the same cache. Sharing a node has a flag either way.
# SLURM_CLUSTERS may stay, since squeue and scancel obey it as sbatch does.
_ALWAYS_IGNORED = (
    *("JOB_NAME", "COMMENT", "ARRAY_INX", "CLUSTERS", "WAIT", "OUTPUT", "ERROR", "OPEN_MODE"),
    *("SIGNAL", "EXPORT", "GET_USER_ENV", "EXCLUSIVE"),
)
# An option's variable is usually its name in capitals. These options have a variable with another
# name, or further variables that conflict with them.
_OTHER_NAMES = {
    "time": ("TIMELIMIT",),
    "requeue": ("NO_REQUEUE",),
    "cpus-per-task": ("CPUS_PER_GPU",),
    "switches": ("REQ_SWITCH", "WAIT4SWITCH"),
    "gres": ("GPUS", "GPUS_PER_NODE", "GPUS_PER_TASK"),
    **dict.fromkeys(MEMORY_OPTIONS, ("MEM_PER_NODE", "MEM_PER_CPU", "MEM_PER_GPU")),
}


def overriding(options: Collection[str]) -> list[str]:
    """The variables that are set and in the way of a job with these sbatch options."""
    names = set(_ALWAYS_IGNORED)
    for option in options:
        names |= {option.upper().replace("-", "_"), *_OTHER_NAMES.get(option, ())}
    return sorted(os.environ.keys() & {f"SBATCH_{name}" for name in names})


@contextmanager
def unset(variables: Collection[str]) -> Iterator[None]:
    """Hides variables for a while. submitit can only start sbatch in this process's environment."""
    saved = {name: os.environ.pop(name) for name in variables}
    try:
        yield
    finally:
        os.environ.update(saved)
