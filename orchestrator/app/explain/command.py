"""Explains each wrong cell of a result: first from what is stored, then by running it again."""

from functools import partial

from orchestrator.analysis.check import Tensors, arithmetic, band
from orchestrator.analysis.comparators.base import Rules
from orchestrator.analysis.mismatches import mismatch_of
from orchestrator.analysis.outputs import MismatchError, compare
from orchestrator.app.benchmark.rebuilding import RebuiltCell, rebuilt
from orchestrator.app.configure.settings import Values, report_options
from orchestrator.app.explain.probes import Prober, Probes
from orchestrator.app.explain.search import Judge, first_wrong_layer
from orchestrator.app.results import selection
from orchestrator.app.results.selection import StoredCell
from orchestrator.domain.errors import FairlapError, UsageError
from orchestrator.domain.explanation import Culprit, Explanation, Explanations, Search
from orchestrator.domain.fixture import Mismatch
from orchestrator.domain.model_source import source_of
from orchestrator.domain.progress import Progress
from orchestrator.domain.registry import task_named
from orchestrator.domain.work import Status
from orchestrator.measure import single_pass
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.store import shipped
from orchestrator.store.results import ResultFolder

_PYTORCH = "pytorch"


def _mismatch(stored: StoredCell) -> Mismatch | None:
    return mismatch_of(stored.manifest, stored.counted, stored.planned.id)


def _is_wrong(stored: StoredCell) -> bool:
    """A cell is `unsupported` instead where the reference is the likelier to be wrong."""
    status = stored.summary.status
    return status == Status.WRONG_OUTPUT or (status != Status.OK and bool(_mismatch(stored)))


def _wrong_path(stored: StoredCell) -> str:
    if (tuning := stored.setup.race) and not tuning.winner:
        wrong = [entrant for entrant in tuning.entrants if entrant.status == Status.WRONG_OUTPUT]
        return min(wrong or tuning.entrants, key=lambda entrant: not entrant.mismatch).path
    return stored.measured_path


def _not_searched(why: str) -> Search:
    return Search(finding="not_searched", notes=[f"The layers were not compared: {why}"])


def _obstacle(stored: StoredCell) -> str | None:
    """Why this cell's layers cannot be exposed, where that is known without setting it up."""
    cell = stored.summary
    if not task_named(cell.task).serves_requests:
        return f"Fairlap exposes them only in inference, and this is --task {cell.task}."
    if cell.framework == _PYTORCH and cell.precision == "int8":
        return "PyTorch's quantised graph no longer has the module's layers."
    catalog = shipped.catalog()
    if (model := catalog.models.get(cell.model)) and model.is_network:
        return f"Fairlap does not expose them in a built-in network such as {model.name}."
    framework = catalog.frameworks.get(cell.framework)
    if framework and cell.framework != _PYTORCH and "onnx" not in framework.reads:
        return f"Fairlap exposes them in PyTorch and in ONNX graphs, and not in {framework.title}."
    return None


def _fault_in(
    prepared: PreparedCell, rules: Rules, step: int, values: dict[str, Tensors]
) -> MismatchError | None:
    """What is wrong with the model's outputs, of which every `step`th value has a reference."""
    fixture = prepared.fixture
    outputs = {
        which: {
            name: given[name][..., ::step] if step > 1 else given[name]
            for name in fixture.references[which].keys() & given.keys()
        }
        for which, given in values.items()
    }
    try:
        compare(outputs, fixture.references, fixture.record, rules)
    except MismatchError as fault:
        return fault
    return None


def _searched(stored: StoredCell, cell: RebuiltCell) -> tuple[Search, Mismatch | None]:
    """The search's outcome, and what is wrong with the output when the cell runs again."""
    prepared, case = cell.prepared, stored.planned.case
    model, record = prepared.fixture.model, prepared.fixture.record
    log = cell.folder.logs / f"explain-{stored.manifest.id}-{stored.planned.id}.log"
    rules = Rules(case.precision, arithmetic(case), band(record, case).tolerance)
    if not (fault := _fault_in(prepared, rules, 1, single_pass.outputs_of(prepared, log))):
        return Search(finding="not_reproduced"), None
    probes = Probes(cell, fault.mismatch, log)
    judge = Judge(record, rules, partial(_fault_in, prepared, rules, model.thinning))
    culprit: Culprit = "engine"
    prober: Prober | None = probes.engine_against_graph
    if prepared.framework.name == _PYTORCH:
        prober = probes.path_against_module
    elif not prepared.onnx:
        prober = None
    elif not source_of(model).is_onnx and judge.fault_in(probes.evaluated(prepared.onnx)):
        culprit = "export"
        prober = probes.export_against_module if model.reference == _PYTORCH else None
    elif stored.summary.status != Status.WRONG_OUTPUT:
        culprit = "reference"
    if prober:
        search = first_wrong_layer(prober, judge, fault.mismatch)
    else:
        search = _not_searched("Fairlap exposes them in PyTorch and in ONNX graphs only.")
    return search.model_copy(update={"culprit": culprit}), fault.mismatch


def _explained(stored: StoredCell, flags: Values, progress: Progress) -> Explanation:
    path, mismatch, changes = _wrong_path(stored), _mismatch(stored), []
    if obstacle := _obstacle(stored):
        search = _not_searched(obstacle)
    else:
        try:
            with rebuilt(stored, path, flags, progress) as cell:
                changes = cell.changes
                with progress.step(f"Comparing the layers of {stored.summary.id}", expected_s=30):
                    search, found_again = _searched(stored, cell)
            mismatch = mismatch or found_again
        except FairlapError as error:
            # What the result itself holds is worth showing on any machine.
            search = _not_searched(str(error))
    return Explanation(
        cell=stored.summary.id,
        contender=stored.summary.contender,
        case=stored.planned.case,
        path_used=path,
        reason=stored.summary.reason,
        mismatch=mismatch,
        **dict(search) | {"notes": [*changes, *search.notes]},
    )


def explain(result: str, wanted: str | None, flags: Values, progress: Progress) -> Explanations:
    folder = ResultFolder.find(result, report_options(flags).results_dir)
    cells = selection.matching(selection.cells_of(folder), wanted)
    wrong = list(filter(_is_wrong, cells))
    if wanted is not None and not wrong:
        cell = cells[0].summary
        cause = f": {cell.reason}" if cell.reason else ""
        raise UsageError(
            f"--cell: {cells[0]} gave no wrong output. It is {cell.status}{cause}. Name a cell "
            "that is wrong_output, or leave --cell out."
        )
    explanations = [_explained(stored, flags, progress) for stored in wrong]
    return Explanations(result=folder.path.name, cells=explanations)
