"""The folder from which a task's programs load a model with transformers or convert it.

A model of the user's is such a folder already. A built-in one gets seeded weights, which are kept
apart from its fixtures, because they may take many gigabytes and a whole sweep shares them.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from orchestrator.domain.catalog import Model
from orchestrator.domain.model_source import source_of
from orchestrator.measure.reference_programs import ReferenceProgram
from orchestrator.store import model_folders, shipped
from orchestrator.store.files import file_digest, folder_digest

_SEEDED_PER_S = 60e6


def seeded_folder(model: Model, seed: int, layers: int | None) -> Path:
    code = shipped.workloads()
    seeder = [file_digest(file) for file in sorted(code.glob("reference/generation/seed*.py"))]
    seeding = seeder, folder_digest(code / "models" / str(model.family))
    return model_folders.path_for(model.config, seed, layers, seeding)


def checkpoint(
    model: Model, request: dict[str, Any], program: Callable[[], ReferenceProgram]
) -> Path:
    """`program` gives the means to run the seeder, and is called only if that is necessary."""
    if folder := source_of(model).folder_for_reference(model, Path()):
        return folder
    folder = seeded_folder(model, request["seed"], request["parameters"].get("layers"))
    if not folder.exists():
        _seed(model, request, program(), folder)
    return folder


def _seed(model: Model, request: dict[str, Any], program: ReferenceProgram, folder: Path) -> None:
    workspace = program.site.runtime.workshop
    with workspace.cache.making(folder.name):
        if folder.exists():
            return
        out = workspace.temporary("checkpoint")
        (out / "request.json").write_text(json.dumps(request), encoding="utf-8")
        expected_s = 10 + model.cost.parameters / _SEEDED_PER_S
        try:
            with workspace.progress.step(f"Seeding {model.name}", expected_s=expected_s):
                failure = "the weights could not be seeded"
                program.run("workloads.reference.generation.seed", "seeded", out, {}, failure)
            folder.parent.mkdir(exist_ok=True)
            (out / "checkpoint").rename(folder)
        finally:
            shutil.rmtree(out, ignore_errors=True)
