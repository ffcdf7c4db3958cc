"""What `orchestrate explain` prints."""

from collections.abc import Iterator

from orchestrator.domain.explanation import Explanation, Explanations
from orchestrator.domain.fixture import Mismatch
from orchestrator.report.blocks import Block, Bullets, Heading, Table
from orchestrator.report.text import capitalized

_MOST_ELEMENTS = 5
_CULPRITS = {
    "export": (
        "The export to ONNX is at fault, and not the engine: the exported graph gives a wrong "
        "output on ONNX's reference operators too."
    ),
    "reference": (
        "Another engine gives the same values, so Fairlap's reference is probably at fault, and "
        "not the engine."
    ),
}


def _worst(mismatch: Mismatch | None, what: str) -> Iterator[Block]:
    if mismatch and mismatch.worst:
        yield f"The worst elements of {what}, for the fixture's input {mismatch.input}:"
        rows = [[str(e.index), e.value, e.expected] for e in mismatch.worst[:_MOST_ELEMENTS]]
        yield Table(["index", "value", "reference"], rows, words=("index",))


def _finding(cell: Explanation) -> str:
    last_right = cell.last_right.description if cell.last_right else None
    if cell.finding == "layer" and cell.layer:
        sentences = [f"The first value that parts from the reference is {cell.layer.description}."]
        if cell.layer_reason:
            sentences.append(f"It {cell.layer_reason}.")
        if last_right:
            sentences.append(f"The last right one before it is {last_right}.")
        return " ".join(sentences)
    return {
        "after_last_layer": (
            "Every layer agrees with the reference, so the fault is in the module's own code after "
            f"its last layer. The last right value is {last_right}."
        ),
        "gradual": (
            "No layer stands out: each stays within what rounding explains, and their errors add "
            "up. Try a higher --precision."
        ),
        "vanishes": (
            "With the layers' values exposed, the output is right. The fault is therefore in an "
            "optimisation that joins layers, such as a fusion, which exposing them prevents."
        ),
        "not_reproduced": (
            "The output is right when the cell runs again, so there is no layer to find. Either "
            "something has changed, or the fault shows only in some runs."
        ),
    }.get(cell.finding, "")


def _cell(cell: Explanation) -> Iterator[Block]:
    yield Heading(f"{cell.cell}: {cell.contender} on the path {cell.path_used}; {cell.case}")
    if cell.reason:
        yield f"{capitalized(cell.reason)}."
    yield from _worst(cell.mismatch, cell.mismatch.label if cell.mismatch else "")
    yield _CULPRITS.get(cell.culprit or "", "")
    yield _finding(cell)
    yield from _worst(cell.layer_mismatch, "that value")
    yield Bullets(cell.notes)


def blocks(explanations: Explanations) -> Iterator[Block]:
    if not explanations.cells:
        yield f"Nothing to explain: no cell of {explanations.result} gave a wrong output."
    for cell in explanations.cells:
        yield from _cell(cell)
