"""`make check-onnx-backend`: the output check on the ONNX tests that ONNX Runtime passes."""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from checks.onnx_backend.verdicts import Trial, in_onnx_runtime, tried
from checks.targets import tell

# Refusals that state a fact about the model. Any other, such as an operator that fails on the
# inputs that Fairlap drew, counts as a miss.
_TRUE_REASONS = {
    "an input or output is no tensor of numbers": "takes only tensors of|is no tensor of numbers",
    "it has no inputs": "it has no inputs",
    "an input has no declared shape": "does not say how many axes",
    "it is random": "the model is random",
    "its outputs are empty, zero or constant": "its outputs (stay the same|are all zero|are empty)",
}


def _true_reason(trial: Trial) -> str | None:
    matching = (name for name, words in _TRUE_REASONS.items() if re.search(words, trial.reason))
    return next(matching, None) if trial.status == "refused" else None


def _interpreter() -> str:
    flags = ("--frameworks", "onnxruntime", "--runtime", "local", "--device", "cpu")
    command = [sys.executable, "-m", "orchestrator", "build", *flags]
    return subprocess.check_output(command, text=True).split(": ")[1].strip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the tests' names")
    parser.add_argument("--older", action="store_true", help="each node in its earlier opsets")
    parser.add_argument("--reasons", action="store_true", help="print the true reasons too")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the files")
    given, python = parser.parse_args(), _interpreter()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.keep or Path(temporary)).absolute()
        folder.mkdir(exist_ok=True)
        if in_onnx_runtime(python, "models", folder, given.only, "older" if given.older else ""):
            return 1
        trials = tried(python, sorted(folder.glob("*.onnx")), folder)
    for trial in trials:
        if trial.status != "ok" and (given.reasons or not _true_reason(trial)):
            print(f"{trial.name}: {trial.status}: {trial.reason}")
    statuses = Counter(trial.status for trial in trials)
    reasons = Counter(filter(None, map(_true_reason, trials)))
    print(f"ONNX Runtime passes {len(trials)}, of which {statuses['ok']} get a figure.")
    for reason, count in reasons.most_common():
        print(f"{count} are refused because {reason}.")
    wrong, share = statuses["wrong_output"], (statuses["ok"] + reasons.total()) / len(trials)
    met = (
        tell(f"called wrong: {wrong}", "none", not wrong),
        tell(f"with a figure or a true reason: {share:.1%}", "at least 95%", share >= 0.95),
    )
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
