"""What `orchestrate export` prints."""

from collections.abc import Iterator

from orchestrator.domain.export import Export
from orchestrator.report.blocks import Block, Bullets
from orchestrator.report.figures import number


def blocks(export: Export, folder: str) -> Iterator[Block]:
    yield (
        f"Exported {export.cell} ({export.case}), which ran at {number(export.samples_per_s)} "
        f"samples/s on the path {export.path_used}. Its script gives the same outputs."
    )
    yield Bullets(export.notes)
    yield f"To run it without Fairlap, see {folder}/README.md"
