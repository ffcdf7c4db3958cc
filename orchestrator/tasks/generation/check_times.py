"""Holds the times that an engine gives its tokens against the harness's time of their pass."""

from orchestrator.domain.run import Run
from orchestrator.domain.work import CellError, Status

# After its last token, an engine may spend this long on returning its result, or half of the pass.
_LONGEST_ENDING_S = 0.02


def _failed(reason: str) -> CellError:
    return CellError(Status.FAILED, reason)


def check(run: Run, new_tokens: int) -> None:
    ends_early = []
    for turn in (turn for turns in (run.turns, *run.other_instances) for turn in turns):
        if len(turn.token_seconds or ()) != len(turn.seconds):
            raise _failed("it did not give the times of its tokens for every pass")
        for seconds, gaps in zip(turn.seconds, turn.token_seconds or (), strict=True):
            if len(gaps) != new_tokens:
                raise _failed(f"it timed {len(gaps)} steps in a pass of {new_tokens} tokens")
            if min(gaps) <= 0:
                raise _failed("it gave a token no later time than the one before")
            # An engine may read another clock than the harness, which can run a little apart.
            if sum(gaps) > 1.01 * seconds + 1e-3:
                raise _failed("the times of its tokens add up to more than the time of their pass")
            ends_early.append(seconds - sum(gaps) > max(seconds / 2, _LONGEST_ENDING_S))
    # A single pass may be held up after its last token by another program.
    if len(ends_early) > 1 and all(ends_early):
        raise _failed(
            "the times of its tokens cover under half of every pass; it must wait for the device "
            "before it notes a token's time"
        )
