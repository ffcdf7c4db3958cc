"""The cuts of --fit, in words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from orchestrator.domain.work import INPUT_LABEL, Case, Cut


def settings(case: Case) -> dict[str, int | str | None]:
    """The values that say what work a case is, apart from its task and its precision."""
    fields = {n: getattr(case, n) for n in ("model", "batch", "image_size", "sequence_length")}
    return fields | {name: value for name, value in case.parameters if name != INPUT_LABEL}


def changed(cut: Cut) -> dict[str, int | str | None]:
    """The settings that the cut has changed, with their new values."""
    asked = settings(cut.asked)
    return {name: value for name, value in settings(cut.case).items() if value != asked.get(name)}


def _changes(cut: Cut) -> Iterator[str]:
    asked = settings(cut.asked)
    for name, value in changed(cut).items():
        yield f"{name.replace('_', ' ')} {value} in place of {asked.get(name, 'all')}"


def described(cuts: Iterable[Cut]) -> list[str]:
    """One line for each cut. Those that differ only in their precision share a line."""
    alike: dict[tuple[Case, str], list[Cut]] = defaultdict(list)
    for cut in cuts:
        alike[cut.asked.but(precision=""), ", ".join(_changes(cut))].append(cut)
    lines = []
    for (asked, changes), same in alike.items():
        precisions = " and ".join(cut.asked.precision for cut in same)
        subject = f"{asked.model} {asked.task} at batch {asked.batch} in {precisions}"
        lines.append(f"{subject} runs with {changes}, since {same[-1].reason}")
    return list(dict.fromkeys(lines))
