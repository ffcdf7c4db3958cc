"""Gets cells ready to run: each one's environment, fixture and path."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.analysis.check import band
from orchestrator.domain.catalog import Catalog, Framework
from orchestrator.domain.errors import FairlapError
from orchestrator.domain.model_source import source_of
from orchestrator.domain.records import Manifest, Peak
from orchestrator.domain.work import BEST, Case, Cell, CellError, Status
from orchestrator.measure import setup_warnings
from orchestrator.measure.bandwidth import Bandwidths
from orchestrator.measure.ceilings import Ceilings
from orchestrator.measure.conversions import exported
from orchestrator.measure.disk import blaming_a_full_disk
from orchestrator.measure.environments import PendingEnvironment, WorkerEnvironments
from orchestrator.measure.fixtures import Fixtures
from orchestrator.measure.pace import Pace
from orchestrator.measure.prepared_cell import PreparedCell
from orchestrator.measure.stored_fixture import StoredFixture
from orchestrator.measure.tuner import Tuner
from orchestrator.monitor.watch import Monitor
from orchestrator.plan.cells import schedule
from orchestrator.runtimes.runtime import BuildError, WorkerEnvironment
from orchestrator.store.results import ResultFolder


class Preparation:
    def __init__(
        self,
        manifest: Manifest,
        folder: ResultFolder,
        catalog: Catalog,
        sites: WorkerEnvironments,
        fixtures: Fixtures,
    ) -> None:
        self._manifest = manifest
        self._folder = folder
        self._catalog = catalog
        self._sites = sites
        self._fixtures = fixtures
        self._placements = {
            case_plan.case: case_plan.placements for case_plan in manifest.plan.heats
        }
        self.workshop = fixtures.workshop
        options, host = manifest.options, manifest.host
        self.races = Tuner(self.workshop, host, options.tune_budget, folder.logs, options.tuning)
        # By fixture, so that each further engine does not wait for the same refusal.
        self._failed_exports: dict[str, CellError] = {}
        self._ceilings = Ceilings(host, options.ceiling == "fresh", folder.logs)
        self._bandwidths = Bandwidths(host, options.ceiling == "fresh", folder.logs)

    def build(
        self, orders: dict[str, WorkerEnvironment | PendingEnvironment]
    ) -> dict[str, WorkerEnvironment]:
        """Builds the environments in `orders`, and returns those that succeeded, by cell id."""
        cells = [cell for cell in self._manifest.plan.cells if cell.id in orders]
        sites = {}
        self._store_locks_of_layers(orders.values())
        # The user's own library is built first, since it is the likeliest to fail and the quickest
        # to show it.
        for cell in sorted(cells, key=self._is_packaged):
            with self._setting_up([cell]):
                site = self._record(self._sites.build(orders[cell.id]), cell)
                self._converter_site(cell)
                sites[cell.id] = site
        return sites

    def _converter_site(self, cell: Cell) -> WorkerEnvironment | None:
        framework = self._catalog.frameworks[cell.contender.framework]
        try:
            order = self._sites.converter_order(framework, cell.case)
        except FairlapError as error:
            raise CellError(Status.UNAVAILABLE, str(error).removesuffix(".")) from None
        if order is None:
            return None
        self._store_locks_of_layers([order])
        return self._sites.build(order)

    def _store_locks_of_layers(
        self, orders: Iterable[WorkerEnvironment | PendingEnvironment]
    ) -> None:
        """Stores each model's lock and the framework's beneath it, even where no cell runs in them.

        --from needs both to make the same fixture, the same export and the same images.
        """
        recipes = [order.recipe for order in orders if isinstance(order, PendingEnvironment)]
        for layer in {r.key: r for r in recipes + self._sites.model_recipes}.values():
            if layer.parent:
                self._folder.write(f"locks/{layer.key}.txt", layer.lock)
                self._folder.write(f"locks/{layer.parent.key}.txt", layer.parent.lock)

    def _is_packaged(self, cell: Cell) -> bool:
        return self._catalog.frameworks[cell.contender.framework].installation is None

    @contextmanager
    def _setting_up(self, cells: Sequence[Cell]) -> Iterator[None]:
        try:
            with blaming_a_full_disk(self.workshop.scratch):
                yield
        except CellError as error:
            reason = error.reason
            if isinstance(error, BuildError) and error.log:
                with suppress(OSError):
                    shutil.copy(error.log, self._folder.logs)
                    reason += f" (log: logs/{error.log.name})"
            for cell in cells:
                setup = self._manifest.setups[cell.id]
                setup.status, setup.reason, setup.outside = error.status, reason, error.outside
            names = ", ".join(cell.contender.name for cell in cells)
            self.workshop.progress.say(f"{names}: {error.status}: {reason}")

    def _record(self, site: WorkerEnvironment, cell: Cell) -> WorkerEnvironment:
        if site.lock is not None and site.key not in self._manifest.environments:
            self._folder.write(f"locks/{site.key}.txt", site.lock)
        self._manifest.environments[site.key] = site.environment
        self._manifest.setups[cell.id].environment = site.key
        return site

    def schedule(self, case: Case, workers: int) -> str:
        return schedule(self._manifest.options, case, workers, self._catalog, self._manifest.host)

    def fixture_folder(self, case: Case) -> Path:
        return self._fixtures.folder(case)

    def fixture(self, case: Case) -> StoredFixture:
        return self._fixtures.get(
            case, lambda: self._sites.reference(case.model), self._folder.logs
        )

    def entries(
        self,
        cells: Sequence[Cell],
        sites: dict[str, WorkerEnvironment],
        monitor: Monitor | None = None,
    ) -> dict[str, PreparedCell]:
        """Prepares one case's cells, and gives those that are ready. `monitor` watches tuning."""
        cells, untuned, entries = [cell for cell in cells if cell.id in sites], [], {}
        if cells:
            with self._setting_up(cells):
                fixture = self.fixture(cells[0].case)
                self._manifest.fixtures[fixture.record.id] = fixture.record
                for cell in cells:
                    with self._setting_up([cell]):
                        entry = self._entry(cell, sites[cell.id], fixture)
                        untuned.append(replace(entry, onnx=self._onnx(entry)))
        # Tuning is slow and comes last, so that a failed export is reported before it.
        for entry in untuned:
            with self._setting_up([entry.cell]):
                path = self._winner(entry, monitor) if entry.path == BEST else entry.path
                entries[entry.cell.id] = self.races.on_path(entry, path)
        return entries

    def _onnx(self, entry: PreparedCell) -> Path | None:
        model = entry.fixture.model
        if not entry.framework.needs_onnx(model):
            return None
        if source_of(model).is_onnx:
            return entry.fixture.shared
        exporter, site = (
            self._catalog.frameworks[model.reference],
            self._sites.reference(model.name),
        )
        defining = replace(entry, framework=exporter, site=site, path="eager")
        fixture = entry.fixture.record.id
        if fixture in self._failed_exports:
            raise self._failed_exports[fixture]
        try:
            return exported(defining, self._folder.logs)
        except CellError as error:
            if error.status == Status.UNSUPPORTED:
                self._failed_exports[fixture] = error
            raise

    def libraries(
        self, entries: dict[str, PreparedCell]
    ) -> list[tuple[Framework, WorkerEnvironment]]:
        """The libraries that can measure a case's ceiling: its contenders and any already built."""
        first = next(iter(entries.values()))
        case, arithmetic = first.cell.case, self._ceilings.arithmetic(first)
        by_key = {entry.site.key: (entry.framework, entry.site) for entry in entries.values()}
        entered = {entry.framework.name for entry in entries.values()}
        for name, framework in self._catalog.frameworks.items():
            able = arithmetic in framework.precisions.get(case.device_kind, [])
            if able and framework.ceiling and name not in entered:
                site = self._sites.built(framework, case.device, self._manifest.host)
                by_key |= {site.key: (framework, site)} if site else {}
        if first.fixture.record.generation and not any(f.bandwidth for f, _ in by_key.values()):
            # The fixture may have come from the cache, without an environment to make it in.
            with suppress(CellError):
                site = self._sites.reference(case.model)
                by_key[site.key] = self._catalog.frameworks[first.fixture.model.reference], site
        return [(framework, site) for framework, site in by_key.values() if framework.ceiling]

    def peaks(self, entries: dict[str, PreparedCell]) -> list[Peak]:
        return self._ceilings.peaks(next(iter(entries.values())), self.libraries(entries))

    def note_ceiling(self, entries: dict[str, PreparedCell]) -> None:
        setups = [self._manifest.setups[cell] for cell in entries]
        computes = any(entry.fixture.record.flop_per_sample for entry in entries.values())
        if computes and self._manifest.options.ceiling != "off":
            known = next((setup.peaks for setup in setups if setup.peaks), None)
            peaks = known or self.peaks(entries)
            for setup in setups:
                setup.peaks = peaks
            first = next(iter(entries.values()))
            if first.fixture.record.generation:
                stored = next((setup.bandwidth for setup in setups if setup.bandwidth), None)
                bandwidth = stored or self._bandwidths.of(first, self.libraries(entries))
                for setup in setups:
                    setup.bandwidth = bandwidth

    def _entry(self, cell: Cell, site: WorkerEnvironment, fixture: StoredFixture) -> PreparedCell:
        manifest, case = self._manifest, cell.case
        is_quantised_here = case.precision == "int8" and not fixture.record.computes_in
        if is_quantised_here and not fixture.record.flop_per_sample:
            reason = (
                "int8 is not available for this model: Fairlap cannot count its FLOPs, and so "
                "cannot tell what share of them runs in int8; choose another --precision"
            )
            raise CellError(Status.UNSUPPORTED, reason)
        setup, allowed = manifest.setups[cell.id], band(fixture.record, case)
        if setup.fixture is None:
            setup.warnings += setup_warnings.of_case(case, fixture.record, manifest.host)
        setup.fixture, setup.tolerance = fixture.record.id, allowed.tolerance
        return PreparedCell(
            cell=cell,
            framework=self._catalog.frameworks[cell.contender.framework],
            site=site,
            fixture=fixture,
            path=cell.contender.path,
            threads=case.cores_per_instance or manifest.plan.threads,
            placements=tuple(self._placements[case]),
            gpus=manifest.host.uuids(case),
            pace=Pace.of(manifest.options, case),
            timeout=manifest.options.timeout,
            idle_timeout=manifest.options.idle_timeout,
            converter_site=self._converter_site(cell),
        )

    def _winner(self, entry: PreparedCell, monitor: Monitor | None) -> str:
        setup, case = self._manifest.setups[entry.cell.id], entry.cell.case
        # A resumed result keeps its tuned path. Otherwise its runs could mix two paths.
        if setup.race is None:
            if len(candidates := entry.framework.candidates_for(case, entry.fixture.model)) == 1:
                return candidates[0]
            alternate = self.schedule(case, len(candidates)) == "alternate"
            setup.race = self.races.decide(entry, alternate, monitor)
            setup.warnings += setup_warnings.of_race(setup.race) if setup.race.winner else []
            if setup.race.winner and setup.race.load:
                setup.warnings.append(
                    f"its path was chosen under load ({setup.race.load}), so the choice was not "
                    "kept; run again on a quiet machine"
                )
        if setup.race.winner is None:
            first = setup.race.entrants[0]
            reason = f"no candidate of best passed; {first.path}: {first.reason}"
            if (
                first.status == Status.UNSUPPORTED
                and len({e.reason for e in setup.race.entrants}) == 1
            ):
                reason = str(first.reason)
            raise CellError(first.status or Status.FAILED, reason)
        return setup.race.winner
