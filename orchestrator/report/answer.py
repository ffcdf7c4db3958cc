"""What a result, a comparison or a history says, in one sentence."""

from collections import Counter

from orchestrator.analysis.cells import STILL_QUEUED
from orchestrator.analysis.stopping import TIE, is_tie
from orchestrator.domain.comparison import Comparison
from orchestrator.domain.history import History
from orchestrator.domain.summary import CellSummary, Summary
from orchestrator.domain.work import Status
from orchestrator.report.cases import CaseGroup, case_groups
from orchestrator.report.figures import factor, percent, times
from orchestrator.report.labels import labelled, speed, speed_header
from orchestrator.report.text import counted, listed

_MOST_NAMED = 3


def _at(cell: CellSummary) -> str:
    return f"{speed(cell)} {speed_header(cell)}"


def _provisional(group: CaseGroup, why: str) -> str:
    labels = labelled(group.cells)
    ranked = [f"{labels[cell.id]} ({_at(cell)})" for cell in group.ranking[:_MOST_NAMED]]
    if rest := len(group.ranking) - len(ranked):
        ranked.append(f"{rest} more")
    return f"Provisional ranking, from {why}: {', then '.join(ranked)}."


def _of_case(group: CaseGroup, summary: Summary) -> str:
    labels = labelled(group.cells)
    first, *others = group.ranking
    name = labels[first.id]
    if not first.checked:
        does = "leads with" if others else "does"
        return f"By imported, unchecked figures, {name} {does} {_at(first)}."
    if not others:
        return f"{name} does {_at(first)}, with no other figure to hold it against."
    if summary.quick:
        return _provisional(group, "a quick run, which is no basis for a verdict")
    if not any(ratio.ci95 for ratio in group.ratios):
        return _provisional(group, "one round, which gives no interval")
    if found := group.leads():
        cell, ratios = found
        nearest = min(ratios, key=lambda r: r.ratio if r.a == cell.id else 1 / r.ratio)
        rival = labels[nearest.b if nearest.a == cell.id else nearest.a]
        lead = f"{times(nearest, nearest.b == cell.id)} the speed of {rival}"
        return f"{labels[cell.id]} is the fastest, at {_at(cell)}: {lead}."
    if group.all_equivalent:
        return f"All that ran are equally fast, within {percent(summary.margin)}."
    if tied := group.tie(summary.margin):
        names, share = listed([labels[cell.id] for cell in tied]), percent(max(TIE, summary.margin))
        closeness = "each other" if len(tied) == 2 else name
        rest = ", and the others are slower" if len(tied) <= len(others) else ""
        return f"{names} are within {share} of {closeness}, at about {_at(first)}{rest}."
    for other in others:
        ratio = group.over(first, other)
        if ratio and ratio.verdict != "faster" and not is_tie(ratio.ci95, summary.margin):
            return (
                f"No contender is shown to be the fastest: {name}, at {_at(first)}, is "
                f"{times(ratio)} the speed of {labels[other.id]}, which is no proof of a lead."
            )
    return "No contender is shown to be the fastest."


def _of_wins(groups: list[CaseGroup], has_more: bool, margin: float) -> str:
    ties = sum(bool(group.tie(margin)) for group in groups)
    tied = f"the fastest are within {percent(max(TIE, margin))} of each other"
    leaders = ((group, group.leads()) for group in groups)
    wins = Counter(labelled(group.cells)[found[0].id] for group, found in leaders if found)
    if not wins and ties:
        return f"In {ties} of {len(groups)} cases {tied}, and no case has a clear winner."
    if not wins:
        return f"No contender is shown to be the fastest in any of {counted(len(groups), 'case')}."
    (name, count), *rest = wins.most_common()
    if count == len(groups):
        return f"{name} is the fastest in {'all ' * (not has_more)}{count} cases."
    parts = [f"{name} is the fastest in {count} of {len(groups)} cases"]
    parts += [f"{name} in {count}" for name, count in rest[: _MOST_NAMED - 1]]
    parts += [f"others in {n}" for n in [sum(n for _, n in rest[_MOST_NAMED - 1 :])] if n]
    clauses = [listed(parts)]
    if unsettled := len(groups) - wins.total() - ties:
        clauses.append(f"in {unsettled}, none is shown to be")
    if ties:
        clauses.append(f"in {ties}, {tied}")
    return "; ".join(clauses) + "."


def _of_one_contender(summary: Summary, groups: list[CaseGroup]) -> str:
    cells = {cell.id: cell for cell in summary.cells}
    fastest = [choice for choice in summary.choices if choice.goal == "fastest"]
    if len(fastest) != 1:
        return f"{counted(len(groups), 'case')} measured, with one contender's figure for each."
    cell = cells[fastest[0].among[0]]
    where = f"{cell.contender} on {cell.case}" + f", part {cell.part}" * bool(cell.part)
    if fastest[0].cell:
        return f"The fastest is {where}, at {_at(cell)}."
    return f"The highest figure is {_at(cell)}, of {where}, but it is not shown to be the fastest."


def of_result(summary: Summary) -> str:
    groups = [g for g in case_groups(summary) if any(c.status == Status.OK for c in g.cells)]
    if all(cell.reason == STILL_QUEUED for cell in summary.cells):
        return "No job has ended yet."
    if not groups:
        statuses = Counter(cell.status.value for cell in summary.cells)
        return f"Nothing was measured: {listed([f'{n} {s}' for s, n in statuses.items()])}."
    if len(groups) == 1:
        return _of_case(groups[0], summary)
    if summary.quick:
        leaders = Counter(group.ranking[0].contender for group in groups if group.ratios)
        if not leaders:
            return f"A quick run of {len(groups)} cases, which is no basis for a verdict."
        leads = listed(
            [f"{name} led in {count}" for name, count in leaders.most_common(_MOST_NAMED)]
        )
        return f"Provisional ranking, from a quick run of {len(groups)} cases: {leads}."
    if not (contests := [group for group in groups if group.ratios]):
        if not any(cell.checked for cell in summary.cells):
            return f"Imported, unchecked figures for {len(groups)} cases, with no rival's."
        return _of_one_contender(summary, groups)
    rest = len(case_groups(summary)) - len(contests)
    aside = f"; in {counted(rest, 'more case')}, fewer than two have a figure" * bool(rest)
    return f"{_of_contests(summary, contests, bool(rest)).removesuffix('.')}{aside}."


def _of_contests(summary: Summary, contests: list[CaseGroup], has_more: bool) -> str:
    if len(contests) == 1:
        return f"On {contests[0].cells[0].case}: {_of_case(contests[0], summary)}"
    if not any(cell.checked for cell in summary.cells):
        tops = {max(g.cells, key=lambda c: c.throughput.median or 0).contender for g in contests}
        lead = f"{tops.pop()} leads in" if len(tops) == 1 else "the lead changes among"
        return f"By imported, unchecked figures, {lead} {len(contests)} cases."
    return _of_wins(contests, has_more, summary.margin)


def of_comparison(found: Comparison) -> str:
    broken = sum(m.old.status == Status.OK != m.new.status for m in found.cells)
    lost = f"; {broken} that had a figure now {'has' if broken == 1 else 'have'} none" * bool(
        broken
    )
    if not (judged := [match for match in found.cells if match.ratio]):
        return f"No cell has a figure in both results{lost}."
    if len(judged) == 1 and (match := judged[0]).ratio:
        ratio = factor(match.ratio, match.ci95)
        return f"{match.new.contender} is {ratio} as fast as before: {match.verdict}{lost}."
    verdicts = Counter(match.verdict for match in judged).most_common()
    told = listed([f"{n} {'is' if n == 1 else 'are'} {verdict}" for verdict, n in verdicts])
    return f"Of {len(judged)} cells in the new result, {told}{lost}."


def of_history(history: History) -> str:
    sightings = [seen for track in history.tracks for seen in track.sightings]
    results = counted(len({(seen.result, seen.created) for seen in sightings}), "result")
    if not (again := sum(len(track.sightings) > 1 for track in history.tracks)):
        return f"No cell was measured twice, in {results}."
    changes = counted(sum(bool(seen.version_before) for seen in sightings), "change")
    return (
        f"{counted(again, 'cell')} measured more than once in {results}, with {changes} of version."
    )
