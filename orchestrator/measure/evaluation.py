"""Has a worker run a fixture's real samples, outside any timing, and judges its answers."""

from safetensors.numpy import load_file

from orchestrator.analysis.check import check_for
from orchestrator.analysis.quality import judge
from orchestrator.domain.quality import QUALITY_ANSWERS, QUALITY_SAMPLES, Quality, QualitySamples
from orchestrator.domain.run import Run
from orchestrator.measure import answers
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.stored_fixture import StoredFixture
from orchestrator.measure.worker_group import WorkerGroup

_WORKERS_FILE = "quality.safetensors"


def evaluated(workers: WorkerGroup, fixture: StoredFixture) -> Quality | None:
    """The first worker's quality, or None if the fixture has nothing to measure it on."""
    reference = fixture.record.quality
    if not reference or not reference.outputs:
        return None
    workers.ask("evaluate")
    workers.collect(_WORKERS_FILE)
    expected = load_file(fixture.folder / QUALITY_ANSWERS)
    samples = QualitySamples.model_validate_json((fixture.folder / QUALITY_SAMPLES).read_bytes())
    given = answers.tensors(workers.outs[0] / _WORKERS_FILE, expected, [], reference.samples)
    return judge(given, expected, reference, samples, fixture.record.output_labels)


def note_agreement(run: Run, workers: WorkerGroup, prepared: PreparedCell) -> None:
    """Notes the first worker's agreement on further prompts, if the fixture has any."""
    if expected := prepared.fixture.references.get("agreement"):
        workers.ask("evaluate")
        workers.collect(_WORKERS_FILE)
        given = answers.tensors(workers.outs[0] / _WORKERS_FILE, expected, [], 0)
        check_for(prepared.cell.case).evaluate(run, given, expected, prepared.fixture.record)
