"""Gathers the user's weights and data for a run, and says what of them is left out or doubtful."""

from orchestrator.app.context.run_context import RunContext
from orchestrator.inputs import data_fitting, user_data, weights
from orchestrator.inputs.datasets import Dataset
from orchestrator.inputs.weights import Weights
from orchestrator.measure.fixtures import Fixtures


def fixtures(context: RunContext, given: dict[str, Weights], dataset: Dataset | None) -> Fixtures:
    options, catalog, sites = context.request.options, context.request.catalog, context.sites
    models, say = [*map(catalog.model, options.model)], context.workshop.progress.say
    if data := user_data.find(options.input_data, options.seed):
        data_fitting.check(options, models, data)
    for note in data.notes if data else dataset.notes if dataset else ():
        say(note)
    for model in models if options.weights else ():
        for warning in weights.size_warnings(model, options):
            say(f"Warning: {warning}")
    return Fixtures(
        context.workshop,
        catalog,
        options,
        given,
        dataset,
        sites.own_packages,
        sites.model_locks,
        data,
    )
