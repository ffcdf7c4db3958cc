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
        taken = [name for known in frameworks.values() for name in (known.name, *known.aliases)]
        added = contender_folders.read(folder, list(models), ["all", PROBE, *taken])
        frameworks[added.name] = added
    for given in filter(own_models.is_own, dict.fromkeys(options.model)):
        model = own_models.find(given)
        if models.setdefault(model.name, model) is not model:
            raise UsageError(f"--model: two models are called {model.name}. Rename one's file.")
    return catalog.model_copy(update={"frameworks": frameworks, "models": models})


def unasked(options: Options, catalog: Catalog) -> list[str]:
    """The frameworks to run when --frameworks is not given.

    Built-in models get `all`, and the user's own models get every framework that reads them.
    Contenders from --contender-dir always run.
    """
    models = [catalog.model(name) for name in options.model]
    users_models = [model for model in models if model.format]
    names = ["all"] if len(users_models) < len(models) else []
    for name, framework in catalog.frameworks.items():
        is_wanted = framework.folder or any(map(framework.runs, users_models))
        is_included = name in ALL and "all" in names
        if is_wanted and not is_included:
            names.append(name)
    return names
