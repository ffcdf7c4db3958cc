"""The options of --task first_pass."""

from typing import Annotated

from orchestrator.domain import values
from orchestrator.domain.option import Option, OptionGroup


class FirstPassOptions(OptionGroup):
    cold_starts: Annotated[
        list[int],
        Option(values.several(values.whole(1, 9)), "N,...", "The numbers of the cases to measure."),
    ] = [1]  # noqa: RUF012


OPTIONS = FirstPassOptions
