"""What a case's cells made of the hardware and of the answer: FLOP/s, classes, profiles."""

from collections.abc import Callable, Iterator

from orchestrator.domain.summary import CellSummary
from orchestrator.report.blocks import Block, Table
from orchestrator.report.figures import NONE, number

Shown = Callable[[CellSummary], str]
_LIBRARY_NAMES = {"blas": "BLAS", "cudnn": "cuDNN", "onednn": "oneDNN"}


def _percent(share: float | None) -> str:
    return NONE if share is None else f"{share:.1%}".replace("100.0", "100")


def _giga(value: float | None) -> str:
    return number(value and value / 1e9)


def work_columns(cells: list[CellSummary]) -> dict[str, list[str]]:
    """Only those that have a figure."""
    columns: dict[str, Shown] = {
        "GFLOP/s": lambda cell: _giga(cell.flop_per_s),
        "of ceiling": lambda cell: _percent(cell.ceiling_share),
        "in int8": lambda cell: _percent(cell.int8_share),
        "accuracy": lambda cell: _percent(cell.accuracy),
    }
    if cells[0].precision == "int8" or any(c.top1_agreement not in (None, 1) for c in cells):
        columns["top-1 agreement"] = lambda cell: _percent(cell.top1_agreement)
    shown = {header: list(map(column, cells)) for header, column in columns.items()}
    return {header: figures for header, figures in shown.items() if set(figures) != {NONE}}


def work_notes(cells: list[CellSummary]) -> Iterator[str]:
    if reference := next((cell.reference for cell in cells if cell.reference), None):
        yield f"Reference: {reference}"
    if peak := next((cell.ceiling for cell in cells if cell.ceiling), None):
        yield (
            f"Ceiling: {_giga(peak.flop_per_s)} GFLOP/s, a {peak.kernel} in {peak.library}, "
            f"measured on {peak.measured[:10]}"
        )
    for cell in (cell for cell in cells if cell.checked):
        under_way = (cell.batch_ms.median or 0) / 1000 * (cell.throughput.median or 0)
        if (streams := round(under_way / (cell.batch * cell.instances))) > 1:
            yield f"{cell.contender} runs {streams} batches side by side, each for its batch time"
    classed = next((cell for cell in cells if cell.top1_agreement is not None), None)
    if classed and "top-1 agreement" in work_columns(cells):
        yield f"Top-1 agreement is with the reference, over {classed.top1_samples} inputs"
    if classed and classed.reference_accuracy is not None:
        yield f"The reference's own accuracy is {_percent(classed.reference_accuracy)}"


def library_notes(cells: list[CellSummary], labels: dict[str, str]) -> Iterator[str]:
    """One line for each kind of library, so that contenders' versions stand side by side."""
    for kind in sorted({kind for cell in cells for kind in cell.libraries}):
        users = [f"{c.libraries[kind]} in {labels[c.id]}" for c in cells if kind in c.libraries]
        yield f"{_LIBRARY_NAMES.get(kind, kind)}: {'; '.join(users)}"


def profiles(cells: list[CellSummary], labels: dict[str, str]) -> Iterator[Block]:
    for cell, profile in ((cell, cell.profile) for cell in cells if cell.profile):
        if profile.reason:
            yield f"No profile of {labels[cell.id]}: {profile.reason}."
            continue
        yield f"Costliest operators of {labels[cell.id]}, by {profile.profiler}: {profile.trace}"
        rows = [
            [
                each.name[:70],
                number(1000 * each.seconds / profile.passes),
                _percent(each.seconds / (profile.seconds or 1)),
                f"{each.calls / profile.passes:g}",
            ]
            for each in profile.operators
        ]
        if rows:
            yield Table(["operator", "ms a pass", "share", "calls a pass"], rows, ("operator",))
