"""What the user asked for. Flags override variables, which override a suite or an old result."""

import re
from dataclasses import dataclass, field

from orchestrator.analysis.anonymity import HIDDEN
from orchestrator.app.configure.additions import unasked, with_additions
from orchestrator.app.configure.settings import (
    PLACING,
    Values,
    anchored,
    from_suite,
    from_variables,
    over,
    with_known_names,
)
from orchestrator.domain.catalog import Catalog
from orchestrator.domain.errors import UsageError
from orchestrator.domain.options import DECLARED, Options, flag, parse_flags, with_default_effort
from orchestrator.domain.published import Published
from orchestrator.domain.records import Manifest
from orchestrator.domain.task import requested_tasks
from orchestrator.domain.work import CasePlan, Contender
from orchestrator.plan.cells import check_size
from orchestrator.plan.conflicts import check, check_flags, check_replaced_flags
from orchestrator.plan.contenders import contenders, with_its_engine
from orchestrator.runtimes.recipes import Pins
from orchestrator.store import shipped
from orchestrator.store.results import ResultFolder

# The stored options that --resume may change.
MAY_CHANGE = tuple(name for name, declared in DECLARED.items() if declared.option.resume_may_change)
# These paths name an installation. Without them the same work can still be measured.
_INSTALLATION_PATHS = ("opennn", "python")


@dataclass(frozen=True)
class Request:
    catalog: Catalog
    options: Options
    contenders: list[Contender]
    # Whether the user chose the devices, so that a missing one is an error.
    devices_named: bool
    published: Published | None = None
    repeats: Manifest | None = None
    pins: Pins = field(default_factory=Pins)
    # Whether the user chose the layouts, so that one that does not fit is an error.
    layouts_named: bool = True
    # On a cluster's node, the part of the plan to measure.
    job: CasePlan | None = None

    @property
    def contenders_sha256(self) -> dict[str, str]:
        return {
            name: framework.folder.sha256
            for name, framework in self.catalog.frameworks.items()
            if framework.folder
        }


def _without_hidden(stored: Values, given: Values) -> Values:
    """Drops the options that anonymizing has hidden. Paths that the work needs must be given."""
    hidden = {name for name, value in stored.items() if re.search(HIDDEN, str(value))}
    for name in sorted(hidden - given.keys()):
        if DECLARED[name].option.is_path and name not in _INSTALLATION_PATHS:
            raise UsageError(
                f"--from: the result is anonymized, and has lost its path. Add {flag(name)}."
            )
    return {name: value for name, value in stored.items() if name not in hidden}


def _pins(folder: ResultFolder, manifest: Manifest) -> Pins:
    environments, locks = manifest.environments, folder.locks()
    for key, environment in environments.items():
        if environment.lock_sha256 and key not in locks:
            raise UsageError(f"{folder} has lost locks/{key}.txt. Restore it from a copy.")
    base_images = {
        key: environment.base_image
        for key, environment in environments.items()
        if environment.base_image and not re.search(HIDDEN, environment.base_image)
    }
    return Pins(manifest.versions, locks, base_images)


def read(flags: Values, suite: str | None = None, repeat: str | None = None) -> Request:
    """Makes a request. `flags` holds only those that were given, as typed. `repeat` is --from."""
    if suite and repeat:
        raise UsageError("--from brings its own plan, so it cannot go with --suite. Keep one.")
    variables, parsed = from_variables(), parse_flags(flags)
    if "base_image" in variables and "base_image" in parsed:
        parsed["base_image"] = variables["base_image"] | parsed["base_image"]
    given = anchored(variables | parsed)
    # The values of the suite or of the repeated result.
    below: Values = {}
    # `named` is whether the user chose the contenders and devices, so that each must be there.
    published, previous, pins, named = None, None, Pins(), True
    if suite:
        below, built_in = from_suite(suite)
        if built_in:
            published, named = shipped.published(built_in), False
    if repeat:
        folder = ResultFolder.find(repeat, given.get("results_dir", "results"))
        previous = folder.manifest()
        below, published = previous.options.model_dump(), previous.published
        below = _without_hidden(below, given) if previous.anonymized else below
        # The result may be someone else's, so only the user's own flag lets a model's code run.
        below.pop("trust_remote_code", None)
        pins = _pins(folder, previous)
        named = any(cell.contender.named for cell in previous.plan.cells)
    options = Options(**over(below, given) | with_default_effort(below, given))
    check_replaced_flags(options, set(parsed))
    options, catalog = with_additions(options)
    options = with_known_names(options, catalog)
    contenders_named = named or "frameworks" in given
    if "frameworks" not in below | given:
        options = options.model_copy(update={"frameworks": unasked(options, catalog)})
        # Few engines have every architecture, so that one which lacks the model's is no error.
        contenders_named &= not any(task.loads_checkpoint for task in requested_tasks(options))
    # Beside published figures, a contender without a path takes the path that they were made with.
    names = [
        f"{name}:{published.path}" if published and ":" not in name else name
        for name in options.frameworks
    ]
    entered = contenders(names, catalog, contenders_named)
    entered = [with_its_engine(contender, options, catalog) for contender in entered]
    check_size(options, len(entered), catalog)
    check_flags(options, set(parsed), catalog)
    check(options, catalog, len(entered))
    return Request(
        catalog,
        options,
        entered,
        devices_named=named or bool(repeat) or "device" in given,
        published=published,
        repeats=previous,
        pins=pins,
        layouts_named=(named and not repeat) or bool(given.keys() & PLACING),
    )


def resuming(flags: Values, suite: str | None, result: str) -> tuple[Request, ResultFolder]:
    """The request of a stored result. Flags may repeat it, so a command can be typed again."""
    variables = from_variables()
    given = over(from_suite(suite)[0] if suite else {}, anchored(parse_flags(flags)))
    folder = ResultFolder.find(result, given.get("results_dir", "results"))
    manifest = folder.manifest()
    if manifest.imported or manifest.anonymized:
        kind = "imported" if manifest.imported else "an anonymized copy"
        raise UsageError(f"{folder} is {kind}, and cannot go on. --from measures the same afresh.")
    stored = manifest.options.model_dump()
    if "base_image" in given:
        given["base_image"] = stored["base_image"] | given["base_image"]
    if "model" in given:
        # A hub id that is typed again means the commit that the result began with.
        pinned = {name.rpartition("@")[0]: name for name in stored["model"] if name[0] != "/"}
        given["model"] = [pinned.get(name, name) for name in given["model"]]
    if given.get("device") == ["auto"] or (suite and "device" not in flags):
        given.pop("device", None)
    # Variables set only what no result stores, such as the package index.
    unstored = anchored({name: value for name, value in variables.items() if name not in stored})
    options, catalog = with_additions(Options(**(stored | unstored | given)))
    options = with_known_names(options, catalog)
    for name, stored_value in stored.items():
        if name not in MAY_CHANGE and getattr(options, name) != stored_value:
            raise UsageError(
                f"--resume goes on with the result's own plan, so {flag(name)} cannot change. "
                "Leave it out, or start a new result with --from."
            )
    repeated = folder.path.with_name(manifest.repeats) if manifest.repeats else None
    request = Request(
        catalog,
        options.model_copy(update={"runtime": manifest.runtime}),
        [cell.contender for cell in manifest.plan.heats[0].cells],
        devices_named=True,
        repeats=ResultFolder(repeated).manifest() if repeated and repeated.exists() else None,
        pins=_pins(folder, manifest),
    )
    return request, folder
