"""`make bench-first-run`: a cold `make run` in this checkout against one in another, in turn.

Before each, all that Fairlap has cached is removed, except environments and images, which stand
for the downloads. Both checkouts share one cache, so that equal environments are built once.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from checks.targets import outcome, tell_outcome
from orchestrator.analysis.statistics import paired_ratio
from orchestrator.report.figures import factor
from orchestrator.store.cache import DISPOSABLE, Cache

_DOWNLOADS = ("downloads", "environments", "images")
_TARGETS = {"time": 0.7, "interval's width": 0.5}


def _cold_run(checkout: Path, flags: str, results: Path) -> tuple[float, float]:
    """The seconds that it took, and the width of its first ratio's interval, as a logarithm."""
    for name in set(DISPOSABLE) - set(_DOWNLOADS):
        shutil.rmtree(Cache().root / name, ignore_errors=True)
    command = ["make", "--silent", "run", f"ARGS=--json --results-dir {results} {flags}"]
    began = time.monotonic()
    printed = subprocess.run(command, cwd=checkout, stdout=subprocess.PIPE, check=True).stdout
    seconds, summary = time.monotonic() - began, json.loads(printed)
    ratio = summary["ratios"][0]
    paths = ", ".join(filter(None, (cell["path_used"] for cell in summary["cells"])))
    shown = f"{factor(ratio['ratio'], ratio['ci95'])} in {ratio['rounds']} rounds"
    print(f"{checkout.name}: {seconds:.0f} s, {shown}, by {paths}", flush=True)
    return seconds, math.log(ratio["ci95"][1] / ratio["ci95"][0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the checkout to compare with")
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--flags", default="", help="for both, as in '--runtime local'")
    parser.add_argument("--results", type=Path, help="keep the results in this folder")
    given = parser.parse_args()
    if "FAIRLAP_CACHE_DIR" not in os.environ:
        sys.exit("This benchmark empties Fairlap's cache. Set FAIRLAP_CACHE_DIR to one for it.")
    checkouts = [Path.cwd(), given.other.absolute()]
    for checkout in checkouts:
        subprocess.run(["make", "--silent", ".venv/run.stamp"], cwd=checkout, check=True)
        build = [checkout / ".venv/bin/orchestrate", "build", *given.flags.split()]
        subprocess.run(build, cwd=checkout, check=True)
    measured: dict[Path, list[tuple[float, float]]] = {checkout: [] for checkout in checkouts}
    with tempfile.TemporaryDirectory() as scratch:
        results = (given.results or Path(scratch)).absolute()
        for pair in range(given.pairs):
            for checkout in reversed(checkouts) if pair % 2 else checkouts:
                measured[checkout].append(_cold_run(checkout, given.flags, results))
    met = []
    for index, (what, most) in enumerate(_TARGETS.items()):
        ours, theirs = ([run[index] for run in measured[checkout]] for checkout in checkouts)
        of_medians, paired = median(ours) / median(theirs), paired_ratio(ours, theirs)
        by_pairs = factor(paired.value, paired.interval())
        line = f"The {what}, this over the other: {of_medians:.2f} of medians, {by_pairs} by pairs"
        found = outcome(paired.interval() or (0, math.inf), most=most)
        met.append(tell_outcome(line, f"<= {most}", found))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
