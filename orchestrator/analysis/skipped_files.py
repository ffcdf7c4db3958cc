"""What a report says about the files in runs/ that are not counted."""

from collections.abc import Iterator, Sequence

from orchestrator.domain.skipped_files import SkippedFile

_MOST_NAMED = 10


def _listed(files: Sequence[SkippedFile]) -> str:
    named = [f"runs/{file.file_name} is {file.problem}" for file in files[:_MOST_NAMED]]
    if len(files) > _MOST_NAMED:
        named.append(f"and {len(files) - _MOST_NAMED} more")
    return "; ".join(named)


def skipped_file_notes(files: Sequence[SkippedFile]) -> Iterator[str]:
    if lost := [file for file in files if file.lacking_cell]:
        yield (
            f"Set aside, and missing from the figures: {_listed(lost)}. Restore from a backup, or "
            "measure again with `orchestrate run --resume`."
        )
    if spare := [file for file in files if not file.lacking_cell and not file.is_copy]:
        yield f"Set aside, with no run missing as a result: {_listed(spare)}."
    if copies := [file for file in files if file.is_copy]:
        yield f"Each run is counted once: {_listed(copies)}."
