"""`orchestrate run --slurm`: a job for each case, whose results are taken in as they end."""

import shutil
import signal
import time
from collections import Counter
from contextlib import suppress
from functools import partial

from orchestrator.analysis.differences import differences
from orchestrator.analysis.summarize import summarize
from orchestrator.app.benchmark import planning, resume, run
from orchestrator.app.configure.request import MAY_CHANGE, Request
from orchestrator.app.context.run_context import open_run_context
from orchestrator.app.results import reports
from orchestrator.app.results.reports import Finished
from orchestrator.app.slurm import job, job_timers
from orchestrator.domain.errors import FairlapError
from orchestrator.domain.host import UNKNOWN_HOST
from orchestrator.domain.progress import Progress, Step
from orchestrator.domain.work import CellError
from orchestrator.runtimes import sbatch_variables, slurm
from orchestrator.runtimes.slurm import Queued, SlurmError
from orchestrator.store import jobs
from orchestrator.store.files import digest
from orchestrator.store.jobs import JobFolder
from orchestrator.store.results import ResultFolder

_FIRST_POLL_S, _LONGEST_POLL_S = 1, 20
_CONTROLLER_AWAY_S = 300
# Slurm's KillWait, and as much again.
_ENDING_S = 60
_ADVICE = "Check --slurm-partition, --slurm-gpus, --slurm-time and --slurm-option"


class _Dispatch:
    def __init__(self, request: Request, folder: ResultFolder, progress: Progress) -> None:
        self._request = request
        self._folder = folder
        self._progress = progress
        self._jobs = dict(enumerate((manifest := folder.manifest()).jobs, 1))
        # A copy of the result, or one of the same second elsewhere, has another name.
        name = f"fairlap-{digest(folder.path.resolve(), manifest.created)[:12]}"
        self._queue = slurm.Queue(name, folder.logs / "slurm")
        # Those that have yet to be taken in, each with Slurm's id.
        self._out: dict[int, str] = {}
        self._hopeless = job_timers.ConditionTimer(job_timers.HOPELESS_FOR_S)
        self._unseen = job_timers.ConditionTimer(job_timers.FILES_ARRIVE_WITHIN_S)
        # Those that Fairlap has cancelled itself, from which no files are awaited.
        self._given_up: set[int] = set()
        self.refusal: str | None = None

    def _lacks_rounds(self, number: int) -> bool:
        folder = JobFolder(self._folder, number)
        return folder.begun() is None or summarize(*folder.contents()).resumable

    def submit(self, everything: bool) -> bool:
        """Says whether any job is out. Those that an earlier orchestrator left stay as they are."""
        ignored: set[str] = set()
        try:
            self._out = {number: each.id for number, each in self._queue.jobs().items()}
            for number, heat in self._jobs.items():
                if number not in self._out and (everything or self._lacks_rounds(number)):
                    wanted = slurm.parameters(self._request.options, heat.case)
                    ignored.update(sbatch_variables.overriding(wanted))
                    work = partial(job.work, str(self._folder.path), number)
                    self._out[number] = self._queue.submit(number, wanted, work)
                    self._progress.say(f"Slurm job {self._out[number]}: {heat.case}")
        except SlurmError as error:
            self.refusal = f"Slurm refused a job: {error}. {_ADVICE}."
        if ignored:
            self._progress.say(
                f"Ignored, since Fairlap and its --slurm flags decide this: "
                f"{', '.join(sorted(ignored))}."
            )
        return bool(self._out)

    def _take_in(self, numbers: list[int]) -> None:
        for number in numbers:
            folder, slurm_id = JobFolder(self._folder, number), self._out.pop(number)
            own = folder.begun()
            if not folder.error and not (own and own.complete):
                folder.set_error(
                    "it was cancelled, ran out of --slurm-time, or could not start "
                    f"(log: logs/slurm/{slurm_id}_0_log.out)"
                )
            outcome = f"did not finish: {folder.error}" if folder.error else "has ended"
            self._progress.say(f"Slurm job {slurm_id} {outcome}.")
        jobs.fold(self._folder, numbers)

    def take_in_ended(self) -> None:
        with suppress(SlurmError):
            jobs.fold(self._folder, sorted(self._jobs.keys() - self._queue.jobs().keys()))

    def _queued(self) -> dict[int, Queued]:
        began = time.monotonic()
        while True:
            try:
                return self._queue.jobs()
            except SlurmError as error:
                if time.monotonic() - began > _CONTROLLER_AWAY_S:
                    raise FairlapError(
                        f"Slurm does not answer: {error}. Its jobs may go on; `orchestrate run "
                        f"--resume {self._folder}` takes them in."
                    ) from None
                time.sleep(_LONGEST_POLL_S)

    def _cancel_hopeless(self, queued: dict[int, Queued]) -> None:
        reasons = {number: entry.reason for number, entry in queued.items() if entry.is_hopeless}
        for number, reason in reasons.items():
            if self._hopeless.is_new(number, reason):
                self._progress.say(
                    f"Slurm job {queued[number].id} cannot start ({reason}). It is cancelled if "
                    f"that lasts {self._hopeless.limit_s / 60:.0f} min; `scontrol update` can "
                    "correct it until then."
                )
        for number in self._hopeless.overdue(reasons, time.monotonic()):
            with suppress(SlurmError):
                self._queue.cancel(queued[number].id)
                self._given_up.add(number)
                JobFolder(self._folder, number).set_error(
                    f"Slurm can never start it ({reasons[number]}). {_ADVICE}"
                )

    def _ended(self, queued: dict[int, Queued]) -> list[int]:
        """The jobs that have left the queue, once their files are here or are given up on."""
        gone = {number: self._out[number] for number in self._out if number not in queued}
        unseen = {
            number: slurm_id
            for number, slurm_id in gone.items()
            if number not in self._given_up
            and not JobFolder(self._folder, number).has_arrived(slurm_id)
        }
        for number, slurm_id in unseen.items():
            if self._unseen.is_new(number, slurm_id):
                self._progress.say(
                    f"Slurm job {slurm_id} has left the queue. Waiting up to "
                    f"{self._unseen.limit_s:.0f} s for its files to appear on this host."
                )
        overdue = self._unseen.overdue(unseen, time.monotonic())
        return [number for number in gone if number not in unseen or number in overdue]

    def _look(self, step: Step) -> None:
        queued = self._queued()
        self._cancel_hopeless(queued)
        states = Counter(each.state.lower() for each in queued.values())
        step.detail = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
        if ended := self._ended(queued):
            self._take_in(ended)
            step.advance(len(ended))
            if self._out:
                reports.write(self._folder, reports.evidence(self._folder), self._progress, "off")

    def wait(self) -> None:
        with self._progress.step("Waiting for Slurm", len(self._out)) as step:
            while self._out:
                time.sleep(min(_LONGEST_POLL_S, _FIRST_POLL_S + step.elapsed_s / 60))
                self._look(step)

    def cancel(self) -> None:
        self._progress.say(
            "Interrupted. Cancelling this result's jobs; the runs that ended are kept."
        )
        ends = time.monotonic() + _ENDING_S
        try:
            self._queue.cancel()
            with suppress(KeyboardInterrupt):
                while self._queue.jobs() and time.monotonic() < ends:
                    time.sleep(_FIRST_POLL_S / 2)
        except SlurmError as error:
            self._progress.say(f"They could not be cancelled: {error}.")


def _see_through(
    request: Request, folder: ResultFolder, progress: Progress, everything: bool
) -> Finished:
    dispatch, stopped = _Dispatch(request, folder, progress), None
    # Logging out is no reason to cancel a night's jobs.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        if dispatch.submit(everything):
            if dispatch.refusal:
                progress.say(f"{dispatch.refusal} Those that it took go on.")
            dispatch.wait()
        elif dispatch.refusal:
            raise SlurmError(dispatch.refusal)
        else:
            progress.say(f"Nothing is missing from {folder}.")
    except KeyboardInterrupt:
        dispatch.cancel()
        stopped = run.INTERRUPTED
    manifest = jobs.fold(folder, range(1, len(folder.manifest().jobs) + 1))
    if request.repeats:
        manifest.differences = differences(request.repeats, manifest)
        folder.write("manifest.json", manifest)
    return run.finished(folder, request.options, progress, stopped or int(not manifest.complete))


def start(request: Request, progress: Progress) -> Finished:
    """Downloads and installs here, since a cluster's nodes often reach no network."""
    ResultFolder.check_room(request.options.results_dir)
    slurm.check_installed()
    with open_run_context(request, progress) as bench:
        inputs, planned = run.fixtures(bench), planning.plan_jobs(bench)
        for note in planned.notes:
            progress.say(note)
        for order in planned.orders.values():
            with suppress(CellError):
                bench.sites.build(order)
        for model in {heat.case.model for heat in planned.plan.heats if not inputs.has(heat.case)}:
            with suppress(CellError):
                bench.sites.reference(model)
        folder = ResultFolder.create(request.options.results_dir)
        manifest, preparation = run.begin(bench, planned, folder, inputs)
        # Its locks, which every job then takes.
        preparation.build(planned.orders)
    manifest.jobs, manifest.host, manifest.host_id = list(planned.plan.heats), UNKNOWN_HOST, None
    folder.write("manifest.json", manifest)
    try:
        return _see_through(request, folder, progress, everything=True)
    except SlurmError:
        shutil.rmtree(folder.path)
        raise


def go_on(request: Request, folder: ResultFolder, progress: Progress) -> Finished:
    slurm.check_installed()
    # First, so that what has been measured is in the result even if it cannot go on.
    _Dispatch(request, folder, progress).take_in_ended()
    stored = folder.manifest()
    resume.check_code(request, stored)
    options = stored.options.model_copy(update={n: getattr(request.options, n) for n in MAY_CHANGE})
    # Before any job is out, since each reads its limits from there.
    resumed = {"options": options, "resumed": [*stored.resumed, run.now()]}
    folder.write("manifest.json", stored.model_copy(update=resumed))
    try:
        return _see_through(request, folder, progress, options.max_time != stored.options.max_time)
    except SlurmError:
        folder.write("manifest.json", stored)
        raise
