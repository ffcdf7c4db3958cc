"""`orchestrate list`: what can be run, and what has been."""

from typing import Any

from orchestrator.domain.catalog import Catalog
from orchestrator.domain.errors import UsageError
from orchestrator.domain.work import BEST
from orchestrator.store import shipped
from orchestrator.store.results import ResultFolder

Rows = list[dict[str, Any]]


def _result(folder: ResultFolder) -> dict[str, Any]:
    try:
        plan = folder.manifest().plan
    except UsageError:
        return {"id": folder.path.name, "contenders": None, "cases": None}
    names = dict.fromkeys(cell.contender.name for cell in plan.cells)
    return {"id": folder.path.name, "contenders": list(names), "cases": len(plan.heats)}


def listing(results_dir: str, catalog: Catalog) -> dict[str, Rows]:
    paths = []
    for name, framework in catalog.frameworks.items():
        races = "; ".join(f"{on}: {', '.join(each)}" for on, each in framework.candidates.items())
        paths.append(
            {
                "contender": f"{name}:{BEST}",
                "devices": list(framework.candidates),
                "about": f"races {races}",
            }
        )
        paths += [
            {"contender": f"{name}:{path}", "devices": spec.devices, "about": spec.about}
            for path, spec in framework.paths.items()
        ]
    return {
        "frameworks": [
            {"name": name, "version": each.version, "aliases": each.aliases}
            for name, each in catalog.frameworks.items()
        ],
        "paths": paths,
        "models": [{"name": name, "about": model.about} for name, model in catalog.models.items()],
        "suites": [
            {"name": name, "about": path.read_text().partition("\n")[0].lstrip("# ")}
            for name, path in shipped.suites().items()
        ],
        "results": [_result(folder) for folder in ResultFolder.stored(results_dir)],
    }
