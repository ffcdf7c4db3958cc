"""A file in a result's runs/ that is not counted."""

from orchestrator.domain.work import Frozen


class SkippedFile(Frozen):
    file_name: str
    # Completes the sentence "The file is ...".
    problem: str
    # Whether the file is readable, and another file that holds the same run is counted instead.
    is_copy: bool = False
    # The cell that lacks a run because of this file, until --resume measures that run again.
    lacking_cell: str | None = None
