"""`orchestrate run`."""

from dataclasses import dataclass
from datetime import UTC, datetime

from orchestrator import __version__
from orchestrator.analysis.differences import differences
from orchestrator.analysis.outcome import succeeded
from orchestrator.app import reports
from orchestrator.app.bench import Bench, Planned, open_bench
from orchestrator.app.estimate import announce_builds
from orchestrator.app.request import Request
from orchestrator.domain.progress import Progress
from orchestrator.domain.records import Manifest
from orchestrator.domain.summary import Summary
from orchestrator.inputs import datasets, weights
from orchestrator.measure.fixtures import Fixtures
from orchestrator.measure.measurement import Measurement
from orchestrator.store.results import ResultFolder

INTERRUPTED = 130


@dataclass(frozen=True)
class Finished:
    folder: ResultFolder
    summary: Summary
    exit_code: int


def fixtures(bench: Bench) -> Fixtures:
    options, workshop = bench.request.options, bench.workshop
    given = weights.find(options.weights, options.model, workshop) if options.weights else None
    dataset = datasets.find(options.dataset, workshop)
    return Fixtures(workshop, options.seed, given, dataset, options.timeout)


def new_manifest(bench: Bench, planned: Planned, folder: ResultFolder) -> Manifest:
    request = bench.request
    return Manifest(
        id=folder.path.name,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        fairlap_version=__version__,
        workloads_sha256=bench.workshop.cache.workloads_sha256,
        options=planned.options,
        plan=planned.plan,
        versions={
            name: version
            for name, framework in request.catalog.frameworks.items()
            if (version := bench.cookbook.default_version(framework))
        },
        runtime=bench.runtime.name,
        host=planned.host,
        setups=planned.setups,
        notes=planned.notes,
        published=request.published,
        repeats=request.repeats.id if request.repeats else None,
    )


def measure(bench: Bench, planned: Planned, inputs: Fixtures) -> Finished:
    request = bench.request
    folder = ResultFolder.create(request.options.results_dir)
    manifest = new_manifest(bench, planned, folder)
    folder.write("manifest.json", manifest)
    try:
        measurement = Measurement(manifest, folder, request.catalog, bench.sites, inputs)
        measurement.carry_out(planned.orders)
        manifest.complete = True
    except KeyboardInterrupt:
        bench.workshop.progress.say("Interrupted. The runs that had ended are kept.")
    finally:
        if request.repeats:
            manifest.differences = differences(request.repeats, manifest)
        folder.write("manifest.json", manifest)
    summary = reports.summary_of(folder)
    reports.write(folder, summary)
    if not manifest.complete:
        return Finished(folder, summary, INTERRUPTED)
    return Finished(folder, summary, 0 if succeeded(summary, manifest.plan) else 1)


def run(request: Request, progress: Progress) -> Finished:
    ResultFolder.check_room(request.options.results_dir)
    with open_bench(request, progress) as bench:
        inputs = fixtures(bench)
        planned = bench.plan(bench.host())
        for note in planned.notes:
            progress.say(note)
        announce_builds(bench, planned, inputs)
        return measure(bench, planned, inputs)
