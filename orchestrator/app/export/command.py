"""Writes a cell's folder, and tries its script before handing it over."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.analysis.check import Tensors, band, check_for
from orchestrator.app.benchmark.rebuilding import RebuiltCell, rebuilt
from orchestrator.app.configure.settings import Values, report_options
from orchestrator.app.export import choice, destination, files, requirements, script
from orchestrator.app.export.files import SavedModel
from orchestrator.app.results import selection
from orchestrator.app.results.selection import StoredCell
from orchestrator.domain.export import Export
from orchestrator.domain.progress import Progress
from orchestrator.domain.run import Run
from orchestrator.domain.version import __version__
from orchestrator.domain.work import CellError
from orchestrator.measure import single_pass
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.report.figures import number
from orchestrator.report.quality_section import quality_in_words
from orchestrator.store.files import file_digest, source_files
from orchestrator.store.results import ResultFolder


def _checked_outputs(prepared: PreparedCell, log: Path) -> Tensors:
    """The worker's outputs for input a, once it has passed the output check again."""
    case, fixture = prepared.cell.case, prepared.fixture
    outputs = single_pass.outputs_of(prepared, log)
    try:
        run = Run(cell=prepared.cell.id, round=1)
        check_for(case).verify(run, outputs, fixture.references, fixture.record, case)
    except CellError as error:
        reason = f"it no longer passes the output check, and is not exported: {error.reason}"
        raise CellError(error.status, reason) from None
    return outputs["a"]


def _requirements(prepared: PreparedCell, saved: SavedModel) -> str:
    framework, site = prepared.framework, prepared.site
    # The framework's own line may name extras, such as CUDA's libraries.
    with_extras = [
        line
        for flavour in framework.flavours.values()
        for line in flavour.requirements
        if requirements.name_of(line) in framework.distributions
    ]
    wanted = ["numpy", *framework.distributions, *with_extras, *saved.distributions]
    names = requirements.needed(wanted, saved.dependencies)
    if site.lock is None:
        return requirements.from_versions(site.environment.packages, names)
    return requirements.from_lock(site.lock, names)


def _settings(
    stored: StoredCell, prepared: PreparedCell, saved: SavedModel, inputs: Tensors
) -> dict[str, Any]:
    case = prepared.cell.case
    variables = prepared.launch(Path(), Path()).env | saved.environment
    return {
        "engine": prepared.framework.name,
        "path": prepared.path,
        "device": case.device_kind,
        "precision": case.precision,
        "threads": prepared.threads,
        "batch": case.batch,
        "inputs": {
            name: {"type": values.dtype.name, "shape": list(values.shape)}
            for name, values in inputs.items()
        },
        "outputs": saved.outputs or list(prepared.fixture.references["a"]),
        # The others name folders in Fairlap's cache.
        "environment": {name: value for name, value in variables.items() if "{" not in value},
        "path_settings": prepared.settings,
        **saved.settings,
        "tolerance": band(prepared.fixture.record, case).tolerance,
        "passes_per_timing": max(turn.depth for run in stored.counted for turn in run.turns),
        "measured_samples_per_s": (stored.summary.throughput.median or 0) / case.instances,
    }


def _notes(stored: StoredCell, cell: RebuiltCell, saved: SavedModel) -> Iterator[str]:
    case = stored.planned.case
    yield from saved.notes
    if case.layout:
        yield (
            f"The speed is that of {case.instances} instances together. Start as many copies of "
            f"the script, each pinned to {case.cores_per_instance} cores of its own with taskset."
        )
    if cell.prepared.site.lock is None:
        yield "It was measured in your own environment, so requirements.txt has no hashes."
    if cell.prepared.fixture.record.weights == "seeded":
        yield "The model's weights are random. To export trained ones, measure with --weights."


def _device_name(stored: StoredCell) -> str:
    host, case = stored.manifest.host_of(stored.planned.id), stored.planned.case
    return host.gpus[case.gpu_index].name if case.device_kind == "cuda" else host.cpu


def _write(stored: StoredCell, cell: RebuiltCell, notes: list[str], folder: Path) -> Export:
    prepared, summary, case = cell.prepared, stored.summary, stored.planned.case
    framework, model = prepared.framework, prepared.fixture.model
    log = cell.folder.logs / f"export-{stored.manifest.id}-{stored.planned.id}.log"
    files.write_arrays(folder / "expected-outputs.npz", _checked_outputs(prepared, log))
    saved, inputs = files.save_model(prepared, folder / "model", log)
    files.write_arrays(folder / "sample-inputs.npz", inputs)
    notes, settings = (
        [*notes, *_notes(stored, cell, saved)],
        _settings(stored, prepared, saved, inputs),
    )
    texts = {
        "settings.json": json.dumps(settings, indent=1) + "\n",
        "requirements.txt": _requirements(prepared, saved),
        "run.py": script.script(
            framework,
            case,
            prepared.settings,
            format=saved.format,
            imports=saved.imports,
            thinning=model.thinning,
            saved=saved.settings,
        ),
        "README.md": script.readme(
            model=model.name,
            engine=framework.title,
            cell=summary.id,
            result=stored.manifest.id,
            case=case,
            path_name=prepared.path,
            speed=number(summary.throughput.median),
            machine=_device_name(stored),
            quality=summary.quality and quality_in_words(summary),
            notes=[*cell.changes, *notes],
            python=prepared.site.environment.python,
            compiles=prepared.settings.get("compile") is not None,
            inputs=settings["inputs"],
            has_preprocessing=files.copy_preprocessing(model, folder / "preprocessing"),
        ),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    single_pass.run_program(
        replace(prepared, converted=folder), ["-m", "workloads.export.trial"], "tried", log
    )
    return Export(
        fairlap_version=__version__,
        result=stored.manifest.id,
        cell=summary.id,
        case=case,
        framework=framework.name,
        version=summary.version,
        path_used=prepared.path,
        samples_per_s=summary.throughput.median or 0,
        notes=[*cell.changes, *notes],
        files={str(path.relative_to(folder)): file_digest(path) for path in source_files(folder)},
    )


def export(
    result: str, wanted: str | None, to: str | None, flags: Values, progress: Progress
) -> tuple[Export, Path]:
    """Exports the fastest cell that `wanted` describes, and gives its record and its folder."""
    found = ResultFolder.find(result, report_options(flags).results_dir)
    stored, notes = choice.winner(selection.cells_of(found), wanted)
    to = f"export-{found.path.name}-{stored.summary.id}" if to is None else to
    destination.free_folder(to)
    with rebuilt(stored, stored.measured_path, flags, progress) as cell:
        staging = cell.prepared.workshop.temporary("export")
        with progress.step(f"Exporting {stored}", expected_s=20):
            record = _write(stored, cell, notes, staging)
        # A folder with a file of this name is also left out of a factory's surroundings, so an
        # export beside a factory does not count as a change to the model.
        ResultFolder(staging).write("manifest.json", record)
        return record, destination.fill(to, staging)
