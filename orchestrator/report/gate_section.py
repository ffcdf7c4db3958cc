"""What --fail-slower found."""

from collections.abc import Iterator

from orchestrator.domain.summary import Check, Gate
from orchestrator.report.blocks import Block, Bullets, Heading
from orchestrator.report.figures import percent

_WORDS = {"passed": "passed", "tripped": "tripped", "undecided": "cannot tell"}


def _change(check: Check) -> str | None:
    """In percent, as the limit is."""
    if not check.ratio:
        return None
    bounds = (
        f" ({check.interval[0] - 1:+.1%} to {check.interval[1] - 1:+.1%})" if check.interval else ""
    )
    return f"{check.ratio - 1:+.1%}{bounds}"


def gate_lines(gate: Gate) -> Iterator[str]:
    """The outcome, then each check."""
    limit = percent(gate.limit)
    yield {
        "passed": f"The gate passed: no cell has lost more than {limit}.",
        "tripped": f"The gate tripped: a cell has lost more than {limit}, or no longer works.",
        "undecided": f"Warning: the data cannot tell whether more than {limit} was lost, so the "
        "gate did not trip. More rounds may tell (see --until), and --strict makes this a failure.",
    }[gate.outcome]
    for check in gate.checks:
        found = "; ".join(filter(None, (_change(check), check.reason)))
        yield f"{check.label}: {_WORDS[check.outcome]}: {found}"


def gate_section(gate: Gate | None) -> Iterator[Block]:
    if gate:
        outcome, *checks = gate_lines(gate)
        yield Heading(f"--fail-slower {percent(gate.limit)}")
        yield outcome
        yield Bullets(checks)
        if any(check.interval for check in gate.checks):
            yield f"These are {percent(gate.confidence)} intervals, corrected for their number."
