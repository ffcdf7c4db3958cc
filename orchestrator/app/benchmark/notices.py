"""Warns of what a run will not be able to measure or decide, before its first long step."""

from collections import defaultdict

from orchestrator.analysis import cuts
from orchestrator.app.benchmark.planning import NOT_TRIED, Planned
from orchestrator.domain.errors import UnansweredError
from orchestrator.domain.options import Options
from orchestrator.domain.progress import Progress
from orchestrator.domain.work import Status

_MOST_NAMED = 5


def first_few(problems: list[str]) -> str:
    shown = problems[:_MOST_NAMED]
    if rest := len(problems) - len(shown):
        shown.append(f"and {rest} more")
    return "; ".join(shown)


def _never_trips(cause: str, options: Options, progress: Progress) -> None:
    if options.strict:
        raise UnansweredError(f"--fail-slower can never trip: {cause}.")
    progress.say(f"Warning: --fail-slower can never trip: {cause}.")


def of_options(options: Options, progress: Progress) -> None:
    if options.fail_slower is None:
        return
    if options.quick:
        _never_trips("a quick run gives no verdicts. Leave --quick out", options, progress)
    elif options.runs == 1 and not (options.until or options.settle):
        _never_trips("one round gives no interval. Raise --runs", options, progress)


def _lacks_memory(planned: Planned) -> bool:
    return any(setup.status == Status.OUT_OF_MEMORY for setup in planned.setups.values())


def of_plan(planned: Planned, progress: Progress) -> None:
    """Names what cannot run. With --strict, a contender that was named ends the run here."""
    options = planned.options
    problems: dict[str, bool] = defaultdict(bool)
    for cell in planned.plan.cells:
        setup = planned.setups[cell.id]
        if setup.status in (Status.UNSUPPORTED, Status.UNAVAILABLE):
            problem = f"{cell.contender.name} is {setup.status}: {setup.reason}"
            problems[problem] |= cell.contender.named
    if options.strict and (named := [problem for problem in problems if problems[problem]]):
        raise UnansweredError(
            f"--strict needs every named contender measured, but {first_few(named)}. "
            "Put that right, or leave the contender out."
        )
    reasons = (setup.reason or "" for setup in planned.setups.values())
    too_large = (text.removeprefix(NOT_TRIED) for text in reasons if text.startswith(NOT_TRIED))
    left_out = [*dict.fromkeys(too_large), *problems]
    for problem in left_out[:_MOST_NAMED]:
        progress.say(f"Not to be measured: {problem}.")
    if len(left_out) > _MOST_NAMED:
        progress.say("More will not be measured; --dry-run lists them all.")
    if planned.plan.suite_parts and not options.fit and _lacks_memory(planned):
        progress.say("--fit would run a smaller case in place of each that is too large.")
    for line in cuts.described(planned.plan.cuts):
        progress.say(f"Cut to fit: {line}.")
    able = (
        sum(cell.id in planned.orders for cell in case_plan.cells)
        for case_plan in planned.plan.heats
    )
    if options.fail_slower is not None and max(able) < 2:
        cause = "no case has two contenders that can run. Name another in --frameworks"
        _never_trips(cause, options, progress)
