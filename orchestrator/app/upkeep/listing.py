"""`orchestrate list`: what can be run, and what has been."""

from typing import Any

from orchestrator.domain.catalog import Catalog, Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.work import BEST
from orchestrator.store import shipped
from orchestrator.store.results import ResultFolder

Rows = list[dict[str, Any]]


def _result(folder: ResultFolder) -> dict[str, Any]:
    try:
        plans = [part.manifest().plan for part in folder.parts()]
    except UsageError:
        return {"id": folder.path.name, "contenders": None, "cases": None}
    names = dict.fromkeys(cell.contender.name for plan in plans for cell in plan.cells)
    cases = sum(len(plan.heats) for plan in plans)
    return {"id": folder.path.name, "contenders": list(names), "cases": cases}


def _default_input(model: Model) -> str:
    side, length = model.image_size, model.sequence_length
    if label := model.input_label(side, length):
        return label
    if side:
        return f"{side}x{side}"
    return f"{length} tokens" if length or not model.is_network else "fixed"


def _model(model: Model) -> dict[str, Any]:
    return {
        "name": model.name,
        "about": model.about,
        "input": _default_input(model),
        "batch": [f"{batch} on {device}" for device, batch in model.batches.items()],
        "unit": model.unit,
        "hub": model.hub,
    }


def listing(results_dir: str, catalog: Catalog) -> dict[str, Rows]:
    paths = []
    for name, framework in catalog.frameworks.items():
        candidates = "; ".join(
            f"{device}: {', '.join(names)}" for device, names in framework.candidates.items()
        )
        paths.append(
            {
                "contender": f"{name}:{BEST}",
                "devices": list(framework.precisions),
                "tasks": sorted({task for path in framework.paths.values() for task in path.tasks}),
                "about": f"the fastest of {candidates}",
            }
        )
        paths += [
            {
                "contender": f"{name}:{path}",
                "devices": spec.devices,
                "tasks": spec.tasks,
                "about": spec.about,
            }
            for path, spec in framework.paths.items()
        ]
    return {
        "frameworks": [
            {"name": name, "version": framework.version, "aliases": framework.aliases}
            for name, framework in catalog.frameworks.items()
        ],
        "paths": paths,
        "models": [_model(model) for model in catalog.models.values() if model.is_selectable],
        "suites": [
            {
                "name": name,
                "about": path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "),
            }
            for name, path in shipped.suites().items()
        ],
        "results": [_result(folder) for folder in ResultFolder.stored(results_dir)],
    }
