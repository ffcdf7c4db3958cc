"""Decides which candidate paths are worth starting, and which are worth timing further.

A candidate's times are in seconds per pass, with one value for each turn. Candidates take turns in
rotation, so values at the same index in two lists were timed under much the same conditions.
"""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from orchestrator.analysis.statistics import Estimate, paired_ratio
from orchestrator.domain.catalog import PathSpec

Times = Mapping[str, Sequence[float]]

# Tuning aims to end within this share of the fastest candidate.
CLOSE_ENOUGH = 0.03
# A candidate that is slower by this factor cannot win. Neither noise nor a small variation of its
# path would close the gap.
_HOPELESS = 1.5
# Two processes of one path can differ by a few percent, so one launch proves no smaller gap.
_CLEAR_GAP = 1.05
_FEWEST_TO_DROP = 2
_FEWEST_TO_JUDGE = 4


def reason_to_skip(
    variant: PathSpec, pass_s: Mapping[str, float], savings_known: bool
) -> str | None:
    """Why a variant of another path cannot win, given the pass times of the candidates that work.

    `savings_known` is whether the manifest's `saves_at_most_ms` holds for this case.
    """
    base = variant.variant_of
    if base is None or base not in pass_s:
        return None
    behind = pass_s[base] / min(pass_s.values())
    if behind > _HOPELESS:
        return f"it is a variant of {base}, which took {behind:.1f} times as long as the fastest"
    saving_ms = variant.saves_at_most_ms if savings_known else None
    if saving_ms == 0:
        return f"it is a less optimised form of {base}"
    if saving_ms and saving_ms / 1000 < CLOSE_ENOUGH * pass_s[base]:
        return f"it saves at most {saving_ms:g} ms of the {1000 * pass_s[base]:.0f} ms of {base}"
    return None


def _time_ratio(times: Sequence[float], other: Sequence[float]) -> Estimate:
    """The paired ratio of two candidates' times, over the turns that both have taken."""
    shared = min(len(times), len(other))
    return paired_ratio(times[:shared], other[:shared])


def leader(times: Times) -> str:
    """The fastest candidate over the turns that all have taken. The first listed wins a tie."""
    shared = min(map(len, times.values()))
    return min(times, key=lambda path: geometric_mean(times[path][:shared]))


def _is_beaten(times: Sequence[float], leading: Sequence[float], relaunched: bool) -> bool:
    ratios = [mine / theirs for mine, theirs in zip(times, leading, strict=False)]
    if len(ratios) >= _FEWEST_TO_DROP and min(ratios) > _HOPELESS:
        return True
    if len(ratios) < _FEWEST_TO_JUDGE:
        return False
    estimate = _time_ratio(times, leading)
    lowest, _ = estimate.interval() or (0, 0)
    if relaunched:
        # Drop a rival once it cannot be much faster than the leader. If the two are about equal, it
        # does not matter which one wins.
        return lowest > 1 - CLOSE_ENOUGH
    return lowest > 1 and estimate.value > _CLEAR_GAP


def still_close(times: Times, relaunched: bool) -> list[str]:
    """The leader, and those that may yet prove faster. `relaunched` is whether the times come
    from more than one process of each."""
    first = leader(times)
    return [
        path
        for path, path_times in times.items()
        if path == first or not _is_beaten(path_times, times[first], relaunched)
    ]


def pass_times(times: Times, winner: str) -> dict[str, float]:
    """Each candidate's pass time, scaled to the conditions of all the winner's turns. One that
    was dropped after a quiet spell would otherwise look better than it is."""
    base = geometric_mean(times[winner])
    return {
        path: base * _time_ratio(path_times, times[winner]).value
        for path, path_times in times.items()
    }
