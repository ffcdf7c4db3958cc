"""Lets the current workers resume a result that an earlier release began.

All runs of a result normally use one version of the workers' code. Upgrading Fairlap must not
strand an interrupted result, though. So if a release's unmodified workers began the result, the
code may change once.
"""

from orchestrator.domain.records import Environment, Manifest
from orchestrator.domain.version import __version__
from orchestrator.domain.work import CellError
from orchestrator.measure.environments import PendingEnvironment
from orchestrator.runtimes.runtime import WorkerEnvironment

# The `workloads_sha256` that each release writes into its results.
RELEASED_WORKLOADS = frozenset(
    {"bebd5b621ee450f11ec74358d81e323ebbb1a1cd79fd2c21a89ad663018e7ebf"},  # 0.1.0, e15074e
)
# Stored results are recognised by these words, so they must stay as they are.
_NOTE_START = "An earlier release began this result"


def hand_over(manifest: Manifest, workloads_sha256: str, first_work: str) -> None:
    """Updates a manifest that a release wrote to the current workers. Others are left unchanged.

    `first_work` names the first round that the current workers will run. The manifest then has
    their hash, so a further change of code is refused as usual.
    """
    if manifest.workloads_sha256 not in RELEASED_WORKLOADS - {workloads_sha256}:
        return
    manifest.notes.append(
        f"{_NOTE_START} (Fairlap {manifest.fairlap_version}, workers "
        f"{manifest.workloads_sha256[:12]}). Newer workers ran what was missing, starting with "
        f"{first_work}. All runs of one round had the same workers, so the ratios hold."
    )
    manifest.fairlap_version, manifest.workloads_sha256 = __version__, workloads_sha256


def was_handed_over(manifest: Manifest) -> bool:
    return any(note.startswith(_NOTE_START) for note in manifest.notes)


def recorded_image(pending: PendingEnvironment, recorded: Environment) -> WorkerEnvironment | None:
    """The image that the result's runs used, or None if the engine no longer has it.

    Today's Dockerfile would give another image. An image holds the framework, while the workers'
    Python code is mounted into it, so the recorded one serves the newer workers too.
    """
    recipe = pending.recipe
    try:
        environment = pending.runtime.described(
            recorded.location,
            image_id=recorded.image_id,
            base_image=recorded.base_image,
            lock_sha256=recorded.lock_sha256,
            # The library that the user has now, so that a rebuilt one is noticed.
            library_sha256=recipe.installation.library_sha256 if recipe.installation else None,
        )
    except CellError as error:
        if error.outside:
            raise
        return None
    return WorkerEnvironment(recipe.key, pending.runtime, environment, recipe.lock)
