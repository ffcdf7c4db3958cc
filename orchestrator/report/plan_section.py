"""A plan, as --dry-run shows it."""

from collections import defaultdict
from collections.abc import Iterator

from orchestrator.analysis import cuts
from orchestrator.domain.records import Setup
from orchestrator.domain.work import Case, Plan, Status
from orchestrator.report.blocks import Block, Bullets, Heading, Table
from orchestrator.report.text import counted, listed


def _case_by_case(plan: Plan, setups: dict[str, Setup]) -> Iterator[Block]:
    for case_plan in plan.heats:
        yield Heading(str(case_plan.case))
        rows = []
        for cell in case_plan.cells:
            setup = setups[cell.id]
            planned = f"{setup.status}: {setup.reason}" if setup.status else "to be measured"
            rows.append([cell.id, cell.contender.name, planned])
        yield Table(["cell", "contender", "plan"], rows, ("cell", "contender", "plan"))
        rounds = case_plan.rounds
        if first := ", ".join(cell for cell in rounds[0] if not setups[cell].status):
            yield f"Rounds: {len(rounds)}. The order rotates, and begins as {first}."


def _with_precisions(cases: list[Case]) -> str:
    works = dict.fromkeys(f"{case.model} {case.task}" for case in cases)
    precisions = dict.fromkeys(case.precision for case in cases)
    return f"{counted(len(cases), 'cell')} in {listed(list(precisions))}, of {listed(list(works))}"


def _of_suite(plan: Plan, setups: dict[str, Setup]) -> Iterator[Block]:
    """A suite with parts has too many cases for a table each."""
    rows = [[cell.id, str(cell.case)] for cell in plan.cells if not setups[cell.id].status]
    if rows:
        yield Heading(f"To be measured, in {counted(len(plan.heats[0].rounds), 'round')}")
        yield Table(["cell", "case"], rows, ("cell", "case"))
    left_out: dict[tuple[Status, str | None], list[Case]] = defaultdict(list)
    for cell in plan.cells:
        if status := setups[cell.id].status:
            left_out[status, setups[cell.id].reason].append(cell.case)
    if left_out:
        yield Heading("Not to be measured")
        yield Bullets(
            [f"{status}: {why} ({_with_precisions(of)})" for (status, why), of in left_out.items()]
        )


def plan_blocks(plan: Plan, setups: dict[str, Setup]) -> Iterator[Block]:
    count, threads = counted(len(plan.cells), "cell"), counted(plan.threads, "thread")
    yield f"{count}, {threads}, seed {plan.seed}."
    yield from _of_suite(plan, setups) if plan.suite_parts else _case_by_case(plan, setups)
    if plan.cuts:
        yield Heading("Cut to fit this machine")
        yield Bullets(cuts.described(plan.cuts))
    elif plan.suite_parts and any(s.status == Status.OUT_OF_MEMORY for s in setups.values()):
        yield "--fit would run a smaller case in place of each that is too large."
