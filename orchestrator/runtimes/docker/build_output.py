"""Reading what an engine prints while it builds, in Docker's form and in Podman's.

Docker begins a step with `Step 4/11 : RUN ...`, and ends it with ` ---> IMAGE_ID`. Podman counts
within each stage, as in `[2/3] STEP 4/4: RUN ...`, and ends a step with `--> IMAGE_ID`.
"""

import re
from typing import Any

_STEP = re.compile(
    r"^(?:\[(?P<stage>\d+/\d+)\] )?(?:Step|STEP) (?P<step>\d+/\d+) ?: (?P<instruction>\w+).*",
    re.MULTILINE,
)
_IMAGE = re.compile(r"^(?: --->|-->) ([0-9a-f]{11,12})$", re.MULTILINE)
# Lines of the engine's own, as opposed to those of the step's command.
_ENGINE_LINES = ("--->", "-->", "Removing intermediate container")
# What Podman prints when the container of a step cannot start. It quotes the step's command.
_NOT_STARTED = re.compile(r"error running container: .*? for \[.*\]: (.+)")
# "certificates" is left out, since ca-certificates is a package that every image installs.
_NETWORK_ERROR = re.compile("resolv|certificate(?!s)|Unable to locate package|onnect|fetch")


def error_in(event: dict[str, Any]) -> str | None:
    """The error in an event of a build or a pull. The plain `error` field is deprecated."""
    message = (event.get("errorDetail") or {}).get("message") or event.get("error")
    if message:
        return str(message).strip()
    return "the engine gave no reason" if event.get("errorDetail") else None


def progress(text: str) -> str | None:
    """The last step that begins in this text, in words for the progress line."""
    steps = list(_STEP.finditer(text))
    if not steps:
        return None
    stage, step = steps[-1].group("stage", "step")
    return f"stage {stage}, step {step}" if stage else f"step {step}"


def last_images_of_later_stages(log: str) -> list[str]:
    """The newest image that each stage after the first has made."""
    starts = [step for step in _STEP.finditer(log) if step["instruction"].upper() == "FROM"]
    last_images = []
    for index, start in enumerate(starts[1:], 1):
        end = starts[index + 1].start() if index + 1 < len(starts) else len(log)
        # Docker also prints the image that FROM names, which is not this stage's own.
        second_step = _STEP.search(log, start.end(), end)
        if second_step:
            last_images += _IMAGE.findall(log, second_step.end(), end)[-1:]
    return last_images


def output_of_last_step(log: str) -> list[str]:
    """The lines that the last step's command printed."""
    steps = list(_STEP.finditer(log))
    lines = (line.strip() for line in log[steps[-1].end() if steps else 0 :].splitlines())
    return [line for line in lines if line and not line.startswith(_ENGINE_LINES)]


def why_not_started(output: list[str]) -> str | None:
    """The engine's reason, if the step failed before its command could run."""
    return next((found[1] for line in output if (found := _NOT_STARTED.match(line))), None)


def tells_of_network_trouble(output: list[str]) -> bool:
    return any(_NETWORK_ERROR.search(line) for line in output)
