"""`make bench-overhead`: a warm `--quick` against bare scripts that run the same passes.

Usage: python -m checks.overhead_benchmark [ROUNDS [RUNTIME,...]]

The bare scripts run one after the other, in the local environments, with no container.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import monotonic

from checks.targets import judge
from orchestrator.analysis.passes import pass_time
from orchestrator.domain.records import Manifest
from orchestrator.measure.pace import Pace
from orchestrator.store import shipped
from orchestrator.store.results import ResultFolder

MOST_MB = 300
# Runs the command, then prints the orchestrator's own peak memory in kB, without its workers'.
_MEASURED = """
import atexit, resource
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
from orchestrator.cli.main import main
main()
"""


def _quick(runtime: str, results: str) -> tuple[float, float, ResultFolder]:
    """Seconds, peak megabytes, and the result."""
    flags = ["--frameworks", "pytorch,tensorflow", "--device", "cpu", "--runtime", runtime]
    command = [sys.executable, "-c", _MEASURED, "run", "--quick", "--results-dir", results, *flags]
    start = monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = monotonic() - start
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return seconds, int(done.stdout.split()[-1]) / 1000, ResultFolder.find("latest", results)


def _bare(result: ResultFolder, local: Manifest) -> float:
    """The result's first, warm-up, lead-in and timed passes. Those of its checks are overhead."""
    manifest, frameworks, start = result.manifest(), shipped.catalog().frameworks, monotonic()
    for cell, run in zip(manifest.plan.cells, result.runs(manifest), strict=True):
        assert run.read_back
        lead_in = Pace.of(manifest.options, cell.case).turn(pass_time(run), 0, True)["lead_in"]
        passes = 1 + len(run.warmup_s) + sum(lead_in + len(turn.seconds) for turn in run.turns)
        name = cell.contender.framework
        python = local.environments[local.setups[cell.id].environment or ""].location
        script = Path(__file__).parent / f"bare/bare_{name}.py"
        subprocess.run(
            [python, script, "best", str(manifest.plan.threads)],
            input=json.dumps({"passes": passes}).encode(),
            env=os.environ | frameworks[name].paths[run.read_back.path].env,
            capture_output=True,
            check=True,
        )
    return monotonic() - start


def main(count: int, runtimes: list[str]) -> int:
    quick, bare, peak = defaultdict(list), defaultdict(list), 0.0
    with tempfile.TemporaryDirectory() as results:
        warm = {runtime: _quick(runtime, results)[2] for runtime in {"local", *runtimes}}
        local = warm["local"].manifest()
        for _ in range(count):
            for runtime in runtimes:
                seconds, megabytes, result = _quick(runtime, results)
                quick[runtime].append(seconds)
                bare[runtime].append(_bare(result, local))
                peak = max(peak, megabytes)
    print(f"{local.host.cpu}, {local.plan.threads} threads")
    verdict = "met" if peak < MOST_MB else "MISSED"
    print(f"orchestrator's peak memory: {peak:.0f} MB; < {MOST_MB}: {verdict}")
    met = [peak < MOST_MB]
    for name in runtimes:
        print(f"{name}: --quick {median(quick[name]):.1f} s, bare {median(bare[name]):.1f} s")
        met.append(judge(f"{name}: --quick over bare", quick[name], bare[name], most=1.25))
    return int(not all(met))


if __name__ == "__main__":
    rounds, runtimes = [*sys.argv[1:], *["20", "docker,local"][len(sys.argv) - 1 :]]
    sys.exit(main(int(rounds), runtimes.split(",")))
