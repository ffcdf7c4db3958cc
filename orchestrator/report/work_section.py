"""What a case's cells computed, and how: inputs, FLOP/s, classes, libraries and profiles."""

from collections.abc import Callable, Iterator

from orchestrator.domain.summary import CellSummary
from orchestrator.report import quality_section
from orchestrator.report.blocks import Block, Columns, Table, without_empty
from orchestrator.report.figures import NONE, number
from orchestrator.report.task_report import report_of

Shown = Callable[[CellSummary], str]
_LIBRARY_NAMES = {"blas": "BLAS", "cudnn": "cuDNN", "onednn": "oneDNN"}


def _percent(share: float | None) -> str:
    return NONE if share is None else f"{share:.1%}".replace("100.0", "100")


def _billions(value: float | None) -> str:
    return number(value and value / 1e9)


def _streams(cell: CellSummary) -> int:
    """How many batches each instance computed side by side, by Little's law."""
    samples_under_way = (cell.batch_ms.median or 0) / 1000 * (cell.throughput.median or 0)
    return round(samples_under_way / (cell.batch * cell.instances)) if cell.checked else 1


def pass_time(cell: CellSummary) -> str:
    """The median time of a pass. With several streams it alone would belie the throughput."""
    streams, milliseconds = _streams(cell), number(cell.batch_ms.median)
    return f"{milliseconds} ({streams} at once)" if streams > 1 else milliseconds


def work_columns(cells: list[CellSummary]) -> Columns:
    """The columns on arithmetic and on the quality of the outputs, where they have a value."""
    columns: dict[str, Shown] = {
        "GFLOP/s": lambda cell: _billions(cell.flop_per_s),
        "of ceiling": lambda cell: _percent(cell.ceiling_share),
        "in int8": lambda cell: _percent(cell.int8_share),
    }
    arithmetic = {header: list(map(show, cells)) for header, show in columns.items()}
    return without_empty(arithmetic) | quality_columns(cells)


def quality_columns(cells: list[CellSummary]) -> Columns:
    """Quality, or else the classes of the checked photos. Those of random inputs mean nothing."""
    if report_of(cells[0]).explains_quality:
        return {}
    if measured := quality_section.columns(cells):
        return measured
    columns = {"accuracy": [_percent(cell.accuracy) for cell in cells]}
    if any(cell.top1 and (cell.precision == "int8" or cell.top1_agreement != 1) for cell in cells):
        columns["top-1 agreement"] = [_percent(cell.top1_agreement) for cell in cells]
    return without_empty(columns)


def shapes_in_words(cell: CellSummary) -> list[str]:
    return [
        f"{name} {'x'.join(map(str, shape)) or 'scalar'}"
        for name, shape in cell.input_shapes.items()
    ]


def input_notes(cells: list[CellSummary]) -> Iterator[str]:
    if shapes := next(filter(None, map(shapes_in_words, cells)), None):
        yield f"Input shapes: {', '.join(shapes)}"
    if counts := next((cell.input_counts for cell in cells if cell.input_counts), None):
        listed = ", ".join(f"{number(count)} {name}" for name, count in counts.items())
        yield f"On average, a sample has {listed}"


def work_notes(cells: list[CellSummary]) -> Iterator[str]:
    if reference := next((cell.reference for cell in cells if cell.reference), None):
        yield f"Reference: {reference}"
    if revision := next((cell.revision for cell in cells if cell.revision), None):
        yield f"Model revision: {revision}"
    if peak := next((cell.ceiling for cell in cells if cell.ceiling), None):
        yield (
            f"Ceiling: {_billions(peak.flop_per_s)} GFLOP/s, a {peak.kernel} in {peak.library}, "
            f"measured on {peak.measured[:10]}"
        )
    if any(cell.quality for cell in cells):
        return
    classifier = next((cell for cell in cells if cell.top1_agreement is not None), None)
    if classifier and "top-1 agreement" in work_columns(cells):
        yield f"Top-1 agreement is with the reference, over {classifier.top1_samples} inputs"
    if classifier and classifier.reference_accuracy is not None:
        yield f"The reference's own accuracy is {_percent(classifier.reference_accuracy)}"


def library_notes(cells: list[CellSummary], labels: dict[str, str]) -> Iterator[str]:
    """One line for each kind of library, so that contenders' versions stand side by side."""
    for kind in sorted({kind for cell in cells for kind in cell.libraries}):
        users: dict[str, list[str]] = {}
        for cell in (cell for cell in cells if kind in cell.libraries):
            users.setdefault(cell.libraries[kind], []).append(labels[cell.id])
        versions = (f"{version} in {', '.join(names)}" for version, names in users.items())
        yield f"{_LIBRARY_NAMES.get(kind, kind)}: {'; '.join(versions)}"


def profiles(cells: list[CellSummary], labels: dict[str, str]) -> Iterator[Block]:
    for cell, profile in ((cell, cell.profile) for cell in cells if cell.profile):
        if profile.reason:
            yield f"No profile of {labels[cell.id]}: {profile.reason}."
            continue
        yield f"Costliest operators of {labels[cell.id]}, by {profile.profiler}: {profile.trace}"
        rows = [
            [
                operator.name[:70],
                number(1000 * operator.seconds / profile.passes),
                _percent(operator.seconds / (profile.seconds or 1)),
                f"{operator.calls / profile.passes:g}",
            ]
            for operator in profile.operators
        ]
        if rows:
            yield Table(["operator", "ms a pass", "share", "calls a pass"], rows, ("operator",))
