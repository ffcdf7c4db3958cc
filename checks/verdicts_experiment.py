"""`make check-self`, `check-schedules` and `check-slowed`: verdicts on real workers, where the
truth is known. Every attempt is printed. The variable RUNTIME chooses the runtime.

Usage: python -m checks.verdicts_experiment self|schedules|slowed [ATTEMPTS]
"""

import itertools
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from checks.targets import tell
from orchestrator.analysis.compare import Side, compare
from orchestrator.domain.summary import Summary
from orchestrator.report.figures import times
from orchestrator.store import shipped
from orchestrator.store.results import ResultFolder

CASE = ("--batch", "16", "--device", "cpu", "--runtime", os.environ.get("RUNTIME", "auto"))
TWICE = ("--frameworks", "pytorch:eager,pytorch:eager")
DECIDED = ("faster", "slower")


def _run(work: Path, *flags: str) -> Summary:
    command = [sys.executable, "-m", "orchestrator", "run", "--json", "--results-dir", str(work)]
    done = subprocess.run(
        [*command, *CASE, *flags],
        capture_output=True,
        text=True,
        check=False,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return Summary.model_validate_json(done.stdout)


def _show(attempt: int, summary: Summary) -> str:
    if attempt == 0:
        print(f"{summary.host.cpu}, {summary.cells[0].threads} threads, {summary.runtime} runtime")
    (ratio,) = summary.ratios
    print(f"{attempt + 1}: {times(ratio)}, {ratio.verdict}, {ratio.rounds} rounds", flush=True)
    return ratio.verdict


def _compare_all(work: Path) -> None:
    """Nothing changed between these results, so whatever `compare` finds is the machine's drift."""
    stored = [(folder, folder.manifest()) for folder in ResultFolder.stored(str(work))]
    sides = [Side.of(manifest, folder.runs(manifest)) for folder, manifest in stored]
    for name, drift in (("compare", None), ("compare --drift 0", 0)):
        pairs = itertools.combinations(sides, 2)
        found = [compare(old, new, 0.02, drift, None).cells[0].verdict for old, new in pairs]
        print(f"{name}: {sum(v in DECIDED for v in found)} of {len(found)} pairs faster or slower")


def against_itself(work: Path, attempts: int = 20) -> bool:
    flags = (*TWICE, "--run-seconds", "1.2")
    verdicts = [_show(n, _run(work, *flags)) for n in range(attempts)]
    _compare_all(work)
    wrong = sum(verdict in DECIDED for verdict in verdicts)
    return tell(f"faster or slower: {wrong} of {attempts}", "<= 3 in 20", wrong <= 0.15 * attempts)


def schedules(work: Path, attempts: int = 20) -> bool:
    """The schedules take turns, a round each, so that both meet the same spells of noise."""
    errors: dict[str, list[float]] = {"alternate": [], "sequential": []}
    for attempt in range(attempts):
        for schedule, found in errors.items():
            summary = _run(work, *TWICE, "--runs", "1", "--schedule", schedule)
            found.append(math.log(summary.ratios[0].ratio))
        print(f"{attempt + 1}:", *(f"{s} {found[-1]:+.1%}" for s, found in errors.items()))
    alternate, sequential = (math.sqrt(fmean(e * e for e in found)) for found in errors.values())
    what = (
        f"{summary.host.cpu}, {summary.runtime} runtime. A round's root mean square error: "
        f"alternate {alternate:.2%}, sequential {sequential:.2%}, {alternate / sequential:.2f}x"
    )
    return tell(what, "<= 1/3", alternate <= sequential / 3)


def slowed(work: Path, attempts: int = 10) -> bool:
    data = work / "data"
    for name in ("docker", "workloads", "suites"):
        shutil.copytree(shipped.root() / name, data / name)
    pytorch = data / "workloads/pytorch"
    shutil.copy(Path(__file__).with_name("slowed_worker.py"), pytorch / "__main__.py")
    manifest = (pytorch / "manifest.yaml").read_text(encoding="utf-8")
    path = "\npaths:\n  slowed: {about: eager and 5% longer}\n"
    (pytorch / "manifest.yaml").write_text(manifest.replace("\npaths:\n", path), encoding="utf-8")
    os.environ["FAIRLAP_DATA_DIR"] = str(data)
    flags = ("--frameworks", "pytorch:slowed,pytorch:eager", "--until", "2%", "--max-time", "5m")
    caught = sum(_show(n, _run(work, *flags)) == "slower" for n in range(attempts))
    return tell(f"slower: {caught} of {attempts}", ">= 9 in 10", caught >= 0.9 * attempts)


if __name__ == "__main__":
    experiment = {"self": against_itself, "schedules": schedules, "slowed": slowed}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(int(not experiment(Path(folder), *map(int, sys.argv[2:]))))
