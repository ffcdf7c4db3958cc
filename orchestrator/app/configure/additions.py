"""The catalog with what the user adds to it: contenders and models."""

from collections.abc import Mapping

from orchestrator.domain.catalog import ALL, Catalog, Framework, Model
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.inputs import (
    contender_folders,
    data_fitting,
    model_names,
    model_requirements,
    own_models,
)
from orchestrator.runtimes.recipes import PROBE
from orchestrator.store import shipped


def catalog_for(options: Options) -> Catalog:
    return with_additions(options)[1]


def own_model(given: str, options: Options, frameworks: Mapping[str, Framework]) -> Model:
    model = data_fitting.fitted(own_models.find(given, options), options)
    return model_requirements.added_to(model, options, frameworks[model.reference])


def with_additions(options: Options) -> tuple[Options, Catalog]:
    """The catalog, and the options with each hub id pinned to the commit that was found."""
    catalog = shipped.catalog()
    frameworks, models = dict(catalog.frameworks), dict(catalog.models)
    for folder in dict.fromkeys(options.contender_dir):
        taken = [name for known in frameworks.values() for name in (known.name, *known.aliases)]
        added = contender_folders.read(folder, list(models), ["all", PROBE, *taken])
        frameworks[added.name] = added
    for given in options.model:
        if not (own_models.is_own(given) or model_names.is_built_in(given)):
            raise model_names.unknown_model(given)
    pinned = {}
    for given in filter(own_models.is_own, dict.fromkeys(options.model)):
        model = own_model(given, options, frameworks)
        assert model.file
        if models.setdefault(model.name, model) != model:
            advice = "Run one revision at a time" if model.revision else "Rename one's file"
            raise UsageError(f"--model: two models are called {model.name}. {advice}.")
        pinned[given] = model.file.shown
    return (
        options.model_copy(update={"model": [pinned.get(given, given) for given in options.model]}),
        catalog.model_copy(update={"frameworks": frameworks, "models": models}),
    )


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
