"""The options of --task loader."""

from typing import Annotated

from orchestrator.domain import values
from orchestrator.domain.option import Option, OptionGroup


class LoaderOptions(OptionGroup):
    workers: Annotated[
        list[int] | None,
        Option(
            values.several(values.whole(0, 1024)),
            "N,...",
            "The numbers of data-loading processes that the loader task tries.",
            default_note="1, 2, 4 and so on, up to the number of threads",
            manual="tasks.md",
        ),
    ] = None


OPTIONS = LoaderOptions
