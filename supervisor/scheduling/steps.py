"""The engine's decisions about one lane, as pure functions of the state.

A lane never remembers where it was. It asks `next_step` each time, so it goes on after a crash as it would have
without one. The other two functions decide how an attempt ends, and whether another follows it.
"""

from enum import Enum, auto

from ramet.supervisor.errors import Cause, Unavailable, cause_of
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import REPAIRS, Again, State
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.log.transcript_file import TranscriptLost
from ramet.supervisor.merge.refusal import Refusal
from ramet.supervisor.merge.restacking import unlanded_below
from ramet.supervisor.scheduling.command import CommandFailed, CommandInterrupted
from ramet.supervisor.worktrees.channel import WorkerDied

# How often an agent is asked again for an answer that is not in the form that its task wants.
_CORRECTIONS = 2


class Step(Enum):
    """What a lane does next."""

    START = auto()  # begin a new attempt
    CONTINUE = auto()  # go on with a paused attempt
    LAND = auto()
    AWAIT_REVIEW = auto()
    END = auto()


def next_step(latest: Attempt | None) -> Step:
    """Return the next step of a lane whose latest attempt, if it has one, has no worker."""
    if latest is None or latest.again:
        return Step.START
    if latest.state is State.PAUSED:
        return Step.CONTINUE
    if latest.state is State.MERGING:
        return Step.LAND
    if latest.state is State.REVIEW:
        return Step.AWAIT_REVIEW
    return Step.END


def move_once_dead(
    session: Session, attempt: Attempt, failure: Exception | None, reason: str | None, *, is_shortage: bool = False
) -> e.AttemptMoved | None:
    """Return the state that an attempt takes once its processes are dead, or None if it stays as it is.

    `failure` is what ended its work, and `reason` says that in words. Without one it has finished or was interrupted.
    """
    if attempt.landed:
        return e.AttemptMoved(attempt.number, State.MERGED)
    if attempt.task.stop_reason:
        return e.AttemptMoved(attempt.number, State.CANCELLED, attempt.task.stop_reason)
    if failure is None or isinstance(failure, Unavailable) or is_shortage:
        if attempt.state in (State.MERGING, State.PAUSED):
            return None
        if failure is None:
            return e.AttemptMoved(attempt.number, State.PAUSED, "interrupted")
        cause = Cause.MACHINE if is_shortage else cause_of(failure)
        return e.AttemptMoved(attempt.number, State.PAUSED, reason, cause=cause)
    output = failure.output if isinstance(failure, CommandFailed) else None
    again = _rerun_of_command(session, attempt, failure)
    return e.AttemptMoved(
        attempt.number,
        State.FAILED,
        reason,
        result=output,
        again=again,
        cause=cause_of(failure),
        lost_transcript=isinstance(failure, TranscriptLost),
    )


def move_after_refusal(session: Session, attempt: Attempt, refusal: Refusal, *, has_agent: bool) -> e.AttemptMoved:
    """Return the state of an attempt whose work was refused. `has_agent` says whether an agent could repair it."""
    again = refusal.again if worth_repairing(session, attempt, refusal, has_agent=has_agent) else None
    return e.AttemptMoved(
        attempt.number,
        refusal.state,
        refusal.reason,
        again=again,
        conflicts=refusal.conflicts,
        failed_tests=refusal.failed_tests,
        cause=refusal.cause,
    )


def _rerun_of_command(session: Session, attempt: Attempt, failure: Exception) -> Again | None:
    """Return why a command gets a new attempt, if it was cut short or failed through no fault of its own."""
    if isinstance(failure, CommandInterrupted):
        return Again.RESTART
    if isinstance(failure, CommandFailed) and unlanded_below(attempt):
        return Again.RESTACK  # the fault may lie in the unchecked work that it ran on
    crashed = isinstance(failure, WorkerDied) and attempt.task.spec.command
    if crashed and attempt.spent(Again.CRASH) < session.settings.restarts:
        return Again.CRASH
    return None


def conflicts_to_repair(refused: Attempt) -> tuple[str, ...]:
    """Return the files of the conflict that the next attempt repairs. Work that was restacked repairs the same one."""
    if refused.again is not Again.RESTACK:
        return refused.conflicts
    return next((attempt.conflicts for attempt in reversed(refused.round) if attempt.conflicts), ())


def is_last_repair(session: Session, refused: Attempt) -> bool:
    """Return whether the attempt that follows this one will have no repair left."""
    return refused.spent(*REPAIRS) + (refused.again in REPAIRS) >= session.settings.repairs


def worth_repairing(session: Session, attempt: Attempt, refusal: Refusal, *, has_agent: bool) -> bool:
    """Return whether another attempt follows one that is refused in this way."""
    kind = refusal.again
    is_command = bool(attempt.task.spec.command)
    if attempt.original or session.rechecking:
        return False  # under `resume --check` no agent works, and no command runs
    if kind is Again.RESTACK:
        return is_command or has_agent
    if kind in (Again.REVISE, Again.PLAN):
        return True
    if kind is Again.GOAL:
        return attempt.spent(Again.GOAL) + 1 < session.settings.audits
    if kind is Again.ANSWER:
        return not is_command and attempt.spent(Again.ANSWER) < _CORRECTIONS
    if attempt.spent(*REPAIRS) >= session.settings.repairs:
        return False
    if is_command:
        # It can only be run again, and on the same commit it would do the same.
        if kind is not Again.MERGE:
            return False
        return refusal.state is State.CONFLICT or session.lines[attempt.line].tip != attempt.base
    return has_agent
