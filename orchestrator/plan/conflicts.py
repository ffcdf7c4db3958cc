"""Options that cannot go together."""

from orchestrator.domain.catalog import Catalog
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import Options
from orchestrator.plan.shapes import check_axes


def _check_layouts(options: Options) -> None:
    if options.layout and (options.instances or options.cores_per_instance):
        raise UsageError("--layout says what --instances and --cores-per-instance do. Keep one.")
    if options.is_pinned and options.threads:
        raise UsageError(
            "an instance has a thread for each of its cores, so --threads cannot go with "
            "instances. Use --cores-per-instance."
        )
    if options.is_pinned and set(options.device) - {"auto", "cpu"}:
        raise UsageError("instances share out a processor's cores. Use --device cpu.")


def _check_models(options: Options, catalog: Catalog) -> None:
    models = [catalog.model(name) for name in options.model]
    check_axes(options.axes, models)
    for model in (model for model in models if model.format):
        if options.weights:
            raise UsageError(f"--weights: {model.name} brings its own. Leave it out.")
        if options.dataset != "synthetic" and not (options.image_size or model.image_size):
            raise UsageError(
                f"--dataset: the size of {model.name}'s images is unknown. Add --image-size."
            )


def check(options: Options, catalog: Catalog, contenders: int) -> None:
    if options.fail_slower is not None and contenders < 2:
        raise UsageError(
            "--fail-slower holds each contender against the first, so it needs two. To gate on an "
            "earlier result, use `orchestrate compare OLD NEW --fail-slower`."
        )
    if options.quick and options.until:
        raise UsageError("--quick gives no verdicts, so it cannot go with --until. Keep one.")
    _check_layouts(options)
    _check_models(options, catalog)
