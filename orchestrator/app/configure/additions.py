"""The catalog with what the user adds to it: contenders and models."""

from orchestrator.domain.catalog import ALL, Catalog
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.inputs import contender_folders, own_models
from orchestrator.runtimes.recipes import PROBE
from orchestrator.store import shipped


def catalog_for(options: Options) -> Catalog:
    catalog = shipped.catalog()
    frameworks, models = dict(catalog.frameworks), dict(catalog.models)
    for folder in dict.fromkeys(options.contender_dir):
        taken = [name for each in frameworks.values() for name in (each.name, *each.aliases)]
        added = contender_folders.read(folder, list(models), ["all", PROBE, *taken])
        frameworks[added.name] = added
    for given in filter(own_models.is_own, dict.fromkeys(options.model)):
        model = own_models.find(given)
        if models.setdefault(model.name, model) is not model:
            raise UsageError(f"--model: two models are called {model.name}. Rename one's file.")
    return catalog.model_copy(update={"frameworks": frameworks, "models": models})


def unasked(options: Options, catalog: Catalog) -> list[str]:
    """Without --frameworks: `all`, or for the user's models whoever reads them; and those added."""
    models = [catalog.model(name) for name in options.model]
    own = [model for model in models if model.format]
    found = [] if len(own) == len(models) else ["all"]
    for name, framework in catalog.frameworks.items():
        if (framework.folder or any(map(framework.runs, own))) and not (
            name in ALL and "all" in found
        ):
            found.append(name)
    return found
