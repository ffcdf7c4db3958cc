"""Keeps the modules of earlier releases importable under the names that they had then.

A class or function that was renamed keeps its earlier name at the end of its own module.
"""

import importlib
import sys
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each module's released name and its name today, both within the package `orchestrator`.
MOVED_MODULES = {
    "analysis.tally": "analysis.case_runs",
    "app.adapter_check": "app.upkeep.adapter_check",
    "app.additions": "app.configure.additions",
    "app.anonymized": "app.results.anonymized",
    "app.bench": "app.context.run_context",
    "app.build": "app.upkeep.build",
    "app.clean": "app.upkeep.clean",
    "app.cluster": "app.slurm.cluster",
    "app.compare": "app.results.compare",
    "app.doctor": "app.upkeep.doctor",
    "app.estimate": "app.benchmark.estimate",
    "app.history": "app.results.history",
    "app.importing": "app.results.importing",
    "app.job": "app.slurm.job",
    "app.job_timers": "app.slurm.job_timers",
    "app.largest": "app.benchmark.largest",
    "app.leftovers": "app.context.leftovers",
    "app.listing": "app.upkeep.listing",
    "app.loading": "app.results.loading",
    "app.lock": "app.upkeep.lock",
    "app.merge": "app.results.merge",
    "app.notices": "app.benchmark.notices",
    "app.pages": "app.results.pages",
    "app.planning": "app.benchmark.planning",
    "app.reports": "app.results.reports",
    "app.request": "app.configure.request",
    "app.resume": "app.benchmark.resume",
    "app.run": "app.benchmark.run",
    "app.schemas": "app.upkeep.schemas",
    "app.settings": "app.configure.settings",
    "measure.cautions": "measure.setup_warnings",
    "measure.crew": "measure.worker_group",
    "measure.entry": "measure.prepared_cell",
    "measure.race": "measure.tuner",
    "measure.sites": "measure.environments",
    "plan.outlook": "plan.estimates",
    "analysis.training": "tasks.training.check",
    "inputs.onnx_model": "sources.onnx_file.signature",
    "report.loader_section": "tasks.loader.report",
    "plan.shapes": "sources.onnx_file.shapes",
}
_PREFIX = "orchestrator."


class _MovedModuleImporter(MetaPathFinder, Loader):
    """Answers an import of a released name with the very module that has replaced it."""

    def find_spec(self, fullname: str, *_: object) -> ModuleSpec | None:
        if fullname.startswith(_PREFIX) and fullname.removeprefix(_PREFIX) in MOVED_MODULES:
            return ModuleSpec(fullname, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever stands in sys.modules once its loader has run.
        current_name = _PREFIX + MOVED_MODULES[module.__name__.removeprefix(_PREFIX)]
        sys.modules[module.__name__] = importlib.import_module(current_name)


def moved_from(module: str, **places: str) -> Callable[[str], Any]:
    """Makes a module's `__getattr__`, which finds the names that have left it in their new places.

    It imports them only on demand, so it also serves for names that have moved to a higher layer.
    """

    def find(name: str) -> Any:
        if name not in places:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_PREFIX + places[name]), name)

    return find


def install() -> None:
    sys.meta_path.append(_MovedModuleImporter())
