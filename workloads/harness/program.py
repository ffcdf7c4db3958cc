"""What workers, converters and ceilings share: reading the job, and replying with errors."""

import json
import os
import re
import traceback
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

from workloads.harness.adapter import Job, UnsupportedError
from workloads.harness.channel import Channel, folder
from workloads.harness.protocol import check_version

_OUT_OF_MEMORY = (
    *("out of memory", "can't allocate memory", "resourceexhausted", "memoryerror"),
    *("failed to allocate", "bad_alloc"),
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def job() -> Job:
    """Reads job.json. As the protocol asks, keys that this harness does not know are ignored."""
    content = json.loads((folder("out") / "job.json").read_text(encoding="utf-8"))
    check_version(content.get("protocol_version", 1))
    known = {field.name for field in fields(Job) if field.init}
    return Job(**{name: value for name, value in content.items() if name in known})


def is_out_of_memory(error: BaseException) -> bool:
    return any(words in f"{type(error).__name__}: {error}".lower() for words in _OUT_OF_MEMORY)


def one_line(text: str) -> str:
    """Joins a message's lines, without a terminal's colours. Its cause may be in any of them."""
    return " ".join(_COLOUR.sub("", text).split())


def _root_cause(error: BaseException) -> str:
    """Words for the first error of a chain, unless the last error already quotes it."""
    chain = [error]
    while (cause := chain[-1].__cause__) and cause not in chain:
        chain.append(cause)
    message = one_line(str(chain[-1]))
    if message in one_line(str(error)):
        return ""
    return f" (caused by {type(chain[-1]).__name__}: {message})"


def described(error: BaseException) -> str:
    """The whole error on one line, after the last line of the user's code that it came through."""
    user_folders = [os.environ.get(name) for name in ("WORKER_MODEL", "WORKER_CONTENDER")]
    places = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
        message = error.msg
    where = [
        f"{Path(file).relative_to(root)}, line {line}: "
        for file, line in places
        for root in filter(None, user_folders)
        if Path(file).is_relative_to(root) and "site-packages" not in file
    ]
    return f"{''.join(where[-1:])}{type(error).__name__}: {one_line(message)}{_root_cause(error)}"


def run(work: Callable[[Channel], None]) -> int:
    """Runs `work`, turns any error into a reply, and returns the exit code.

    Import the framework inside `work`, so that a failed import is reported too.
    """
    channel = Channel()
    try:
        work(channel)
    except UnsupportedError as error:
        channel.reply("error", status="unsupported", reason=one_line(str(error)))
        return 1
    except Exception as error:
        traceback.print_exc()
        status = "out_of_memory" if is_out_of_memory(error) else "failed"
        channel.reply("error", status=status, reason=described(error))
        return 1
    return 0


def convert(write: Callable[[Job, Path], None]) -> int:
    """Runs a converter or an exporter. `write` puts its files into the folder that it is given."""

    def work(channel: Channel) -> None:
        write(job(), folder("out"))
        channel.reply("converted")

    return run(work)
