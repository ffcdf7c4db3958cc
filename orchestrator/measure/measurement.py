"""Carries a plan out, case by case, and stores each run as it ends."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from orchestrator.analysis.check import band
from orchestrator.domain.catalog import Catalog
from orchestrator.domain.records import Manifest
from orchestrator.domain.work import BEST, Cell, CellError, Heat, Status
from orchestrator.measure.fixtures import Fixtures
from orchestrator.measure.pace import Pace
from orchestrator.measure.race import Races
from orchestrator.measure.rounds import run_round
from orchestrator.measure.runner import Entry
from orchestrator.measure.sites import Order, Sites
from orchestrator.plan.cells import schedule
from orchestrator.runtimes.runtime import BuildError, Site
from orchestrator.store.results import ResultFolder

_GUESS_PER_RUN_S = 20


class Measurement:
    def __init__(
        self,
        manifest: Manifest,
        folder: ResultFolder,
        catalog: Catalog,
        sites: Sites,
        fixtures: Fixtures,
    ) -> None:
        self._manifest = manifest
        self._folder = folder
        self._logs = folder.path / "logs"
        self._catalog = catalog
        self._sites = sites
        self._fixtures = fixtures
        self._progress = fixtures.workshop.progress
        budget_s = manifest.options.tune_budget
        self._races = Races(fixtures.workshop, manifest.host, budget_s, self._logs)

    def carry_out(self, orders: dict[str, Site | Order]) -> None:
        """`orders` has the cells that can run, by id. Every build ends before any timing."""
        cells = [cell for cell in self._manifest.plan.cells if cell.id in orders]
        sites = {}
        # What the user brings is the likeliest not to fit, and the quickest to tell.
        for cell in sorted(cells, key=self._is_packaged):
            with self._setting_up(cell):
                sites[cell.id] = self._record(self._sites.build(orders[cell.id]), cell)
        heats = self._manifest.plan.heats
        for number, heat in enumerate(heats, 1):
            entries = self.entries(heat, sites)
            self._folder.write("manifest.json", self._manifest)
            self._measure(heat, entries, f"Case {number} of {len(heats)}: {heat.case}")

    def _is_packaged(self, cell: Cell) -> bool:
        return self._catalog.frameworks[cell.contender.framework].installation is None

    @contextmanager
    def _setting_up(self, cell: Cell) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            setup = self._manifest.setups[cell.id]
            setup.status, setup.reason = error.status, error.reason
            if isinstance(error, BuildError) and error.log:
                shutil.copy(error.log, self._logs)
                setup.reason += f" (log: logs/{error.log.name})"
            self._progress.say(f"{cell.contender.name}: {error.status}; the table will say why.")

    def _record(self, site: Site, cell: Cell) -> Site:
        self._manifest.environments[site.key] = site.environment
        self._manifest.setups[cell.id].environment = site.key
        if site.lock is not None:
            self._folder.write(f"locks/{site.key}.txt", site.lock)
        return site

    def _alternates(self, heat: Heat, workers: int) -> bool:
        asked, host = self._manifest.options.schedule, self._manifest.host
        return schedule(asked, heat.case, workers, self._catalog, host) == "alternate"

    def entries(self, heat: Heat, sites: dict[str, Site]) -> dict[str, Entry]:
        """The heat's cells that are ready to run, each with its fixture and its path."""
        manifest, case, fixture = self._manifest, heat.case, None
        cells = [cell for cell in heat.cells if cell.id in sites]
        try:
            if cells:
                fixture = self._fixtures.get(
                    case, lambda: self._sites.reference(case.model), self._logs
                )
        except CellError as error:
            for cell in cells:
                setup = manifest.setups[cell.id]
                setup.status, setup.reason = error.status, error.reason
        if fixture is None:
            return {}
        manifest.fixtures[fixture.record.id] = fixture.record
        allowed = band(fixture.record, case)
        entries = {}
        for cell in cells:
            setup = manifest.setups[cell.id]
            setup.fixture, setup.tolerance = fixture.record.id, allowed.tolerance
            if not allowed.sharp:
                setup.warnings.append(
                    f"with these weights and inputs, rounding to {case.precision} errs almost as "
                    "much as a structural fault; confirm the path in fp32"
                )
            entry = Entry(
                cell=cell,
                framework=self._catalog.frameworks[cell.contender.framework],
                site=sites[cell.id],
                fixture=fixture,
                path=cell.contender.path,
                threads=manifest.plan.threads,
                gpus=() if case.device == "cpu" else (manifest.host.gpus[case.gpu_index].uuid,),
                pace=Pace.of(manifest.options, case),
                timeout=manifest.options.timeout,
            )
            with self._setting_up(cell):
                entries[cell.id] = self._tuned(heat, entry) if entry.path == BEST else entry
        return entries

    def _tuned(self, heat: Heat, entry: Entry) -> Entry:
        setup = self._manifest.setups[entry.cell.id]
        candidates = entry.framework.candidates[heat.case.device_kind]
        setup.race = race = self._races.decide(entry, self._alternates(heat, len(candidates)))
        if race.winner is None:
            first = race.entrants[0]
            reason = f"no candidate of best passed; {first.path}: {first.reason}"
            raise CellError(first.status or Status.FAILED, reason)
        when = " in an earlier result (a larger --tune-budget races again)" if race.cached else ""
        setup.warnings += [
            f"the candidate {each.path} was dropped{when}: {each.reason}"
            for each in race.entrants
            if each.status not in (None, Status.OK)
        ]
        if race.untried:
            setup.warnings.append(
                f"best did not try {', '.join(race.untried)}; a larger --tune-budget may find a "
                "faster path"
            )
        return replace(entry, path=race.winner)

    def _measure(self, heat: Heat, entries: dict[str, Entry], title: str) -> None:
        if not entries:
            return
        alternate = self._alternates(heat, len(entries))
        for cell in entries:
            self._manifest.setups[cell].schedule = "alternate" if alternate else "sequential"
        rounds = len(heat.rounds)
        guess = rounds * len(entries) * _GUESS_PER_RUN_S
        with self._progress.step(title, rounds, guess) as step:
            for number, order in enumerate(heat.rounds, 1):

                def tell(doing: str, number: int = number) -> None:
                    step.detail = f"round {number} of {rounds}, {doing}"

                running = [entries[cell] for cell in order if cell in entries]
                for run in run_round(running, number, alternate, self._logs, tell):
                    self._folder.add_run(run)
                    # One failed run decides the cell's status; more would only cost time.
                    if run.status != Status.OK:
                        entry = entries.pop(run.cell)
                        if entry.cell.contender.path == BEST:
                            self._races.forget(entry)
                step.advance()
