"""`orchestrate import`: another program's figures, as a result that says that it is unchecked."""

from typing import Any

from orchestrator.app.configure.settings import report_options
from orchestrator.app.results import reports
from orchestrator.app.results.reports import Finished
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.domain.records import Manifest, Setup, now
from orchestrator.domain.version import __version__
from orchestrator.domain.work import Status
from orchestrator.inputs import runner_json
from orchestrator.inputs.runner_json import RunnerFile
from orchestrator.plan import cells
from orchestrator.plan.contenders import contenders
from orchestrator.store import hostpaths, shipped
from orchestrator.store.results import ResultFolder


def _setup(file: RunnerFile, precision: Any, engine: str) -> Setup:
    if engine not in file.results[precision]:
        return Setup(status=Status.UNAVAILABLE, reason="the file has no figures for it")
    if isinstance(reported := file.reported(precision, engine), str):
        return Setup(status=Status.FAILED, reason=f"the runner says: {reported}")
    return Setup(reported=reported)


def _manifest(file: RunnerFile) -> Manifest:
    """A manifest for the file's figures, with options under which --from measures the same."""
    engines = dict.fromkeys(
        engine for precision in file.results for engine in file.engines(precision)
    )
    options = Options(
        frameworks=[f"{engine}:stock" for engine in engines],
        image_size=[32],
        scenario="latency",
        device=["cuda"],
        precision=[precision for precision in ("fp32", "bf16") if precision in file.results],
        dataset=file.configuration.dataset,
        batch=[file.configuration.batch],
        runs=file.configuration.runs,
    )
    catalog = shipped.catalog()
    plan = cells.plan(options, contenders(options.frameworks, catalog, False), 0, catalog)
    return Manifest(
        id="",
        created=now(),
        fairlap_version=__version__,
        workloads_sha256="",
        options=options,
        plan=plan,
        versions={},
        runtime="imported",
        host=file.host,
        setups={
            cell.id: _setup(file, cell.case.precision, cell.contender.framework)
            for cell in plan.cells
        },
        complete=True,
        imported=f"OpenNN's runner ({file.benchmark_id}, run {file.run_id})",
    )


def import_file(name: str, flags: dict[str, Any], progress: Progress) -> Finished:
    given = report_options(flags)
    manifest = _manifest(runner_json.read(hostpaths.reach(name), name))
    ResultFolder.check_room(given.results_dir)
    folder = ResultFolder.create(given.results_dir, ())
    manifest.id = folder.path.name
    folder.write("manifest.json", manifest)
    return reports.published(folder, given, progress)
