"""Has the reference score the tokens that a worker chose, where they are not its own."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from safetensors.numpy import load_file, save, save_file

from orchestrator.analysis.check import Tensors
from orchestrator.measure.reference_programs import ReferenceProgram
from orchestrator.runtimes.process import Mount


def scores(
    fixture: Path, checkpoint: Path, program: Callable[[], ReferenceProgram], tokens: Tensors
) -> Tensors:
    """The scores are kept with the fixture, since every run of a cell tends to choose the same."""
    stored = fixture / f"scores-{hashlib.sha256(save(dict(tokens))).hexdigest()[:16]}.safetensors"
    if not stored.exists():
        scorer = program()
        out = scorer.site.runtime.workshop.temporary("scores")
        shutil.copyfile(fixture / "request.json", out / "request.json")
        save_file(dict(tokens), out / "tokens.safetensors")
        mounts = {"model": Mount(checkpoint), "fixture": Mount(fixture / "shared")}
        failure = "the reference could not score its tokens"
        scorer.run("workloads.reference.generation.score", "scored", out, mounts, failure)
        (out / "scores.safetensors").replace(stored)
    return load_file(stored)
