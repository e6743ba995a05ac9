"""The states of tasks and attempts, and the one table of legal moves between them."""

from enum import StrEnum


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    IDLE = "idle"
    PAUSED = "paused"
    REVIEW = "review"
    MERGING = "merging"
    MERGED = "merged"
    UNCHANGED = "unchanged"
    CONFLICT = "conflict"
    REJECTED = "rejected"
    FAILED = "failed"
    CANCELLED = "cancelled"
    DISCARDED = "discarded"
    SKIPPED = "skipped"


class Again(StrEnum):
    """Why an attempt is followed by another."""

    FIX = "fix"  # its work failed a gate on its own
    MERGE = "merge"  # its work conflicts with the line, or is red on it
    CRASH = "crash"  # its command's worker died
    RESTART = "restart"  # its command was interrupted with the session
    REOPENED = "reopened"  # the user asked
    REVISE = "revise"  # the reviewer or the user sent its work back
    GOAL = "goal"  # its work did not pass the audit
    ANSWER = "answer"  # its final reply is not in the form that was asked for
    PLAN = "plan"  # its plan was approved


REPAIRS = (Again.FIX, Again.MERGE)

S = State
WITH_WORKER = frozenset({S.RUNNING, S.WAITING, S.IDLE})
LANDED = frozenset({S.MERGED, S.UNCHANGED})
NOT_LANDED = frozenset({S.CONFLICT, S.REJECTED, S.FAILED})
FINAL = LANDED | NOT_LANDED | {S.CANCELLED, S.DISCARDED, S.SKIPPED}

# For an attempt, which is made `running` when its task gets a slot.
TRANSITIONS: dict[State, frozenset[State]] = {
    S.RUNNING: frozenset({S.WAITING, S.IDLE, S.MERGING, S.PAUSED, S.FAILED, S.CANCELLED}),
    S.WAITING: frozenset({S.RUNNING, S.PAUSED, S.FAILED, S.CANCELLED}),
    S.IDLE: frozenset({S.RUNNING, S.PAUSED, S.FAILED, S.CANCELLED}),
    S.PAUSED: frozenset({S.RUNNING, S.FAILED, S.CANCELLED}),
    S.MERGING: LANDED | NOT_LANDED | {S.REVIEW, S.DISCARDED, S.SKIPPED, S.CANCELLED},
    S.REVIEW: frozenset({S.MERGING, S.REJECTED, S.DISCARDED, S.CANCELLED}),
}


class IllegalTransition(Exception):
    """The supervisor's own mistake, or a log that no supervisor wrote."""
