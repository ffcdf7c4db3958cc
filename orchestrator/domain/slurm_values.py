"""The values of the --slurm flags."""

import re
from typing import Any

from orchestrator.domain.errors import UsageError
from orchestrator.domain.values import COUNT, TIME, parser, positive_seconds, several, text, word


@parser(several(text).schema)
def partitions(value: Any) -> str:
    if not re.fullmatch(r"[\w.+,-]+", names := ",".join(several(text)(value))):
        raise UsageError(f"must be a partition's name, as `sinfo` lists it; not {names!r:.80}.")
    return names


@parser({"type": ["integer", "string"], "minimum": 1, "examples": [1, "h100:1"]})
def gpus(value: Any) -> str:
    if not re.fullmatch(rf"([\w.-]+:)?{COUNT}", text(value)):
        raise UsageError(f"must be N or TYPE:N, as in 1 or h100:1; not {text(value)!r:.80}.")
    return str(text(value))


@parser(TIME, unit="s")
def job_time(value: Any) -> float:
    """A time that needs its unit, since a bare 90 is seconds to Fairlap and minutes to Slurm."""
    if clock := re.fullmatch(
        r"(?:([0-9]{1,2})-)?([0-9]{1,3}):([0-5][0-9]):([0-5][0-9])", text(value)
    ):
        parts = zip(clock.groups("0"), (86400, 3600, 60, 1), strict=True)
        value = f"{sum(int(count) * size for count, size in parts)}s"
    if not word(value)[-1].isalpha():
        raise UsageError(f"must be a time such as 90m, 2h or 02:00:00; not {text(value)!r:.80}.")
    return float(positive_seconds(most_hours=2400)(value))


@parser({"anyOf": [{"type": "object"}, several(text).schema]})
def sbatch_options(value: Any) -> dict[str, str]:
    """Each item is one NAME or NAME=VALUE. It is not split, as Slurm's values may hold commas."""
    options = {}
    for item in value if isinstance(value, list | tuple) else [value]:
        match = re.fullmatch(r"-{0,2}([a-z][a-z-]+)(?:=([^\n\r]*))?", text(item))
        if not match:
            raise UsageError(f"write NAME=VALUE, as in account=lab; not {text(item)!r:.80}.")
        if match[1] in ("job-name", "comment", "array", "output", "error", "wait", "clusters"):
            raise UsageError(
                f"{match[1]} cannot be set, because Fairlap could then not follow its jobs. "
                "Leave it out."
            )
        options[match[1]] = match[2] or ""
    return options
