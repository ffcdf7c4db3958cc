"""`make bench-check-cost`: how much time the output check adds to a default run of a hub model.

It counts all of making the fixture, and each check of a worker's outputs with its pass on input b.
Both happen within one run, so the machine's noise bears on them and on the rest alike.
"""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from time import perf_counter
from typing import Any
from unittest.mock import patch

from checks.hub_check import MODELS
from checks.targets import tell
from orchestrator.app.benchmark import run
from orchestrator.app.configure import request
from orchestrator.measure.fixtures import Fixtures
from orchestrator.measure.runner import Runner
from orchestrator.report.progress import ConsoleProgress
from orchestrator.store.cache import Cache

_MOST_ADDED = 0.25


def _timed(function: Callable[..., Any], name: str, spent: Counter[str]) -> Callable[..., Any]:
    def timed(*arguments: Any) -> Any:
        start = perf_counter()
        try:
            return function(*arguments)
        finally:
            spent[name] += round(1000 * (perf_counter() - start))

    return timed


def _benchmark(flags: dict[str, Any]) -> bool:
    spent_ms: Counter[str] = Counter()
    with (
        patch.object(Fixtures, "_made", _timed(Fixtures._made, "fixture", spent_ms)),
        patch.object(Runner, "_check", _timed(Runner._check, "checks", spent_ms)),
    ):
        start = perf_counter()
        done = run.run(request.read(flags), ConsoleProgress())
        total_s = perf_counter() - start
    if not spent_ms["fixture"]:
        sys.exit("The fixture was cached, so its time is unknown. Give another --seed.")
    fixture_s, checks_s = spent_ms["fixture"] / 1000, spent_ms["checks"] / 1000
    added = (fixture_s + checks_s) / (total_s - fixture_s - checks_s)
    cells = ", ".join(f"{cell.contender} {cell.status}" for cell in done.summary.cells)
    what = (
        f"{flags['model']} ({cells}): of {total_s:.0f} s, the fixture took {fixture_s:.0f} s and "
        f"the checks {checks_s:.0f} s, which adds {added:.0%}"
    )
    return tell(what, f"<= {_MOST_ADDED:.0%}", added <= _MOST_ADDED)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=",".join(MODELS))
    parser.add_argument("--runtime", default="auto")
    parser.add_argument("--seed", default="0")
    given = vars(parser.parse_args())
    with tempfile.TemporaryDirectory(dir=Cache().folder()) as results:
        flags = given | {"device": "cpu", "results_dir": results}
        met = [_benchmark(flags | {"model": hub_id}) for hub_id in given["model"].split(",")]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
