import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

JOB = json.loads(Path(os.environ["WORKER_OUT"], "job.json").read_text(encoding="utf-8"))
SETTINGS, BATCH, SIDE = JOB["settings"], JOB["batch"], JOB["image_size"]


def say(event: str, **fields: object) -> None:
    print("@fairlap", json.dumps({"event": event, **fields}), flush=True)


def serve(times: Callable[[int], list[float]], **traits: object) -> None:
    say("ready", **traits)
    for line in sys.stdin:
        say("time", seconds=times(json.loads(line)["passes"]))


def loop(run: Callable[[], object]) -> None:
    def times(passes: int) -> list[float]:
        seconds = []
        for _ in range(passes):
            start = time.perf_counter()
            run()
            seconds.append(time.perf_counter() - start)
        return seconds

    run()
    serve(times)
