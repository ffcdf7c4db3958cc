"""The options of --task matmul."""

from typing import Annotated

from orchestrator.domain import values
from orchestrator.domain.option import Option, OptionGroup


class MatmulOptions(OptionGroup):
    matrix_size: Annotated[
        list[int] | None,
        Option(
            values.several(values.whole(1, 65_536)),
            "N,...",
            "The side of the square matrices that the matmul task multiplies.",
            default_note="128 to 4096",
            manual="tasks.md",
        ),
    ] = None


OPTIONS = MatmulOptions
