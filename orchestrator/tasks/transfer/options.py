"""The options of --task transfer."""

from typing import Annotated

from orchestrator.domain import values, work_values
from orchestrator.domain.option import Option, OptionGroup


class TransferOptions(OptionGroup):
    transfer_size: Annotated[
        list[int] | None,
        Option(
            values.several(work_values.byte_size),
            "BYTES,...",
            "The sizes that the transfer task copies, as in 4096, 1MB or 256MiB.",
            default_note="4KiB to 256MiB",
            manual="tasks.md",
        ),
    ] = None


OPTIONS = TransferOptions
