"""How a task or a session stands, in the words that every view uses.

Where a function takes `live`, it says whether a supervisor is running the session now.
"""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from ramet.supervisor.errors import Cause, Exit
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, LANDED, NOT_LANDED, REPAIRS, WITH_WORKER, Again, State
from ramet.supervisor.log.task import LOST_WORK, Attempt, Task
from ramet.supervisor.text import argument, count, dollars, listing, one_line
from ramet.supervisor.views import pull_requests

_NEED_A_SUPERVISOR = (*WITH_WORKER, State.MERGING)
_ENDED_WITHOUT_LANDING = FINAL - LANDED
_OBSERVER_ANSWERS = {"scout": "answer", "reviewer": "review", "auditor": "audit"}
_STATUS_BY_EXIT: dict[int, str] = {Exit.OK: "succeeded", Exit.INCOMPLETE: "incomplete", Exit.PAUSED: "paused"}

UNSAVED = "`ramet resume` continues it, and `ramet gc` saves what its worktree holds"


def shown_state(subject: Task | Attempt, live: bool) -> State:
    """Return the state to show. Nothing runs without a supervisor, whatever the last record said."""
    if live and isinstance(subject, Task) and subject.interactive and subject.state in LANDED:
        return State.IDLE
    if not live and subject.state in _NEED_A_SUPERVISOR:
        return State.PAUSED
    return subject.state


def unlanded_ancestor(task: Task) -> Task | None:
    """Return the ancestor that did not land, if that keeps this task's merged work out of the result."""
    if task.state is not State.MERGED:
        return None
    if not only_in(task) and task.parent and task.parent.spec.until:
        return None  # an earlier round of its parent has landed it
    child = task
    while child.line != e.ROOT and child.parent:
        parent = child.parent
        if parent.state in _ENDED_WITHOUT_LANDING or child.lost_with_parent:
            return parent
        child = parent
    return None


def only_in(task: Task) -> Task | None:
    """Return the ancestor in whose work this task's merged work lies, unless it has gone on to the result."""
    attempt = task.last_landed if task.state is State.MERGED else None
    while attempt and attempt.line != e.ROOT and attempt.task.parent:
        parent = attempt.task.parent
        # A parent may land several times, and each landing brings the children that began before it had finished.
        later = [one for one in parent.attempts if one.stopped and one.stopped >= attempt.started]
        carriers = [one for one in later if one.own_line == attempt.line and (one.landed or one.state in LANDED)]
        if not carriers:
            return parent
        attempt = carriers[-1]
    return None


def only_with_parents(session: Session) -> str | None:
    """Say whose merged work is not in the result yet, because it waits with a parent that has not landed."""
    waiting = {task.id: parent.id for task in session.tasks.values() if (parent := only_in(task)) and not parent.ending}
    if not waiting:
        return None
    names = one_line(listing(list(waiting)), 200)
    parents = one_line(listing(list(dict.fromkeys(waiting.values()))), 200)
    return f"The work of {names} has reached only {parents}, and joins the result when that lands."


def shown_reason(session: Session, task: Task, live: bool) -> str | None:
    """Return why the task is in the state that is shown, with where its work is if that is not obvious."""
    if task.attempt and task.attempt.kept:
        kept = task.attempt.kept
        where = kept.path
        if (Path(where).parent / "overlaid").exists():
            where += " (only what it wrote; a device file marks a deletion)"
        return f"{task.reason or 'stopped'}; its worktree was kept at {where}, because saving failed: {kept.reason}"
    if ancestor := unlanded_ancestor(task):
        return (
            f"merged into {session.line_ref(task.line)}, but not into the result, "
            f"since that work of {ancestor.id} did not land"
        )
    if task.state is State.MERGING and task.attempt and task.attempt.stalled:
        return task.attempt.stalled.reason
    if not live and shown_state(task, live) is not task.state:
        return "interrupted" if session.stop else f"the supervisor died; {UNSAVED}"
    if task.attempt and task.attempt.lost and task.state in _ENDED_WITHOUT_LANDING and task.reason != LOST_WORK:
        return f"{LOST_WORK}. Before that: {task.reason}"
    if task.spec.until and task.last_landed and task.state in _ENDED_WITHOUT_LANDING:
        if task.finished_round:
            return f"its work landed; {task.reason}"
        return f"its earlier work landed, and round {task.round} did not: {task.reason}"
    if task.last_landed and task.state in _ENDED_WITHOUT_LANDING:
        return f"its earlier work landed, and its follow-up did not: {task.reason}"
    if task.pull_request and task.state in NOT_LANDED:
        return f"its pull request, {task.pull_request.url}, was left as it is: {task.reason}"
    return task.reason


def how_it_landed(task: Task) -> str | None:
    """Say how a task came to land, if there is more to it than one attempt and a merge."""
    if task.state is State.UNCHANGED and task.artifacts and task.artifacts.files:
        return f"artifacts: {listing([file.path for file in task.artifacts.files], 3)}"
    if task.state is State.UNCHANGED and task.attempt and task.attempt.ignored:
        return f"it wrote only files that git ignores: {listing(task.attempt.ignored, 3)}"
    winner = task.winner
    if winner is None:
        return None
    parts = []
    if parent := only_in(task):
        parts.append(f"only into {parent.id}, not yet into the result")
    if task.pull_request:
        parts.append(task.pull_request.url)
    if winner.tending and winner.tending.has_a_cause:
        parts.append(f"updated for {pull_requests.causes(winner.tending)}")
    if len(task.lanes) > 1:
        parts.append(f"attempt {winner.lane} won")
    previous = winner.previous
    # A repair that was built on refused work is done again, and is still a repair of the same thing.
    while previous and previous.again is Again.RESTACK:
        previous = previous.previous
    if previous and previous.again in REPAIRS:
        parts.append(f"repaired after {_cause_of_repair(previous)}")
    if previous and previous.again is Again.REVISE:
        parts.append("revised after a review")
    return ", ".join(parts) or None


def with_round(task: Task, note: str) -> str:
    """Return a note on the task, after the number of its round if it has `until`."""
    if not task.spec.until or not task.attempts:
        return note
    label = f"round {task.round}/{task.last_round}"
    return f"{label}: {note}" if note else label


def _cause_of_repair(attempt: Attempt) -> str:
    if attempt.conflicts:
        return f"a conflict in {listing(attempt.conflicts, 3)}"
    if attempt.cause is Cause.SCOPE:
        return "changes outside its paths"
    if attempt.state is State.REJECTED:
        return "a failed check"
    return "a conflict"


def hint(session: Session, task: Task) -> str | None:
    """Say how to review held work, or how to merge by hand the saved work that did not land."""
    session_flag = f"--session {session.id}"
    if task.state is State.REVIEW and task.planning:
        return f"To read the plan: ramet approvals {session_flag}, then ramet approve or ramet deny [--reason TEXT]"
    if task.state is State.REVIEW:
        lane_flag = " --attempt N" if len(task.lanes) > 1 else ""
        return f"To review: ramet diff {session_flag}{lane_flag} {argument(task.id)}, then ramet merge or ramet discard"
    attempt = task.attempt
    if (
        attempt
        and attempt.commit
        and task.state in NOT_LANDED
        and not (session.settings.pr_each or task.finished_round)
    ):
        if task.added.sync:
            return f"To finish by hand: git merge {session.start.branch}"
        first_step = f"ramet apply {session_flag}, then " if session.has_result else ""
        return f"To finish by hand: {first_step}git merge {session.attempt_ref(attempt)}"
    return None


def overlap_warning(overlap: e.OverlapFound) -> str:
    return f"{listing(overlap.others, 3)} also changes {listing(overlap.paths, 3)}"


def spent(used: e.Usage) -> str:
    """Return the usage in dollars if the price is known, and otherwise in tokens. No usage gives an empty text."""
    if used.cost_usd:
        return dollars(used.cost_usd)
    if used.cost_usd is not None or not used.tokens:
        return ""
    if used.tokens >= 1_000_000:
        return f"{used.tokens / 1e6:.1f}M tok"
    if used.tokens >= 10_000:
        return f"{used.tokens // 1000}k tok"
    return f"{used.tokens} tok"


def observer_state(observer: Task, live: bool) -> State:
    """Return the state to show for an observer, which is idle between questions."""
    if live and any(attempt.state is State.RUNNING for attempt in observer.attempts):
        return State.RUNNING
    return State.IDLE


def observer_note(observer: Task) -> str:
    """Say how many questions an observer has answered."""
    assert observer.observer
    answered = sum(attempt.answer is not None or attempt.concluded for attempt in observer.attempts)
    return count(answered, _OBSERVER_ANSWERS[observer.observer])


def failed_tests(task: Task) -> tuple[str, ...]:
    """Return the tests for which the task's work was refused. A later attempt starts with none."""
    return task.failed_tests


def name_tests(tests: Sequence[str], most: int = 10) -> str:
    """Return the first of the tests' names, in one line."""
    return listing([one_line(name, 200) for name in tests], most)


def apart_from_known_failures(session: Session) -> str:
    """Return the words that must follow any claim that the check passed. They are empty if it passed outright."""
    if not session.known_failures:
        return ""
    return f", apart from {count(len(session.known_failures), 'known failure')}"


def notes_on_tests(session: Session) -> list[str]:
    """Return a line that names the known failures and one that names the flaky tests, where there are any."""
    notes = []
    if session.known_failures:
        notes.append(f"Known failures, for which no task is blamed: {name_tests(session.known_failures)}")
    if session.flaky:
        notes.append(f"Flaky tests, which both failed and passed on one tree: {name_tests(session.flaky)}")
    return notes


def is_red(session: Session) -> bool:
    """Return whether the check fails on all that is merged, so that the result branch cannot follow."""
    root = session.lines.get(e.ROOT)
    return root is not None and root.green is False


def red_only_for_known_failures(session: Session) -> bool:
    """Return whether the result is kept back by nothing but known failures, and `allow` has not been tried."""
    root = session.lines.get(e.ROOT)
    if root is None or session.settings.known_failures == "allow":
        return False
    return root.green is False and bool(session.known_failures)


def holds_unjudged_work(session: Session) -> bool:
    """Return whether the root line is red, and took work while the check failed there for no test that it named."""
    root = session.lines.get(e.ROOT)
    if root is None or root.green is not False:
        return False
    is_unjudged = False
    was_unexplained = False
    for move in root.moves:
        is_unexplained = move.green is False and not move.known_failures
        attempts = [session.attempts[number] for number in move.attempts]
        if was_unexplained and any(attempt.landed and not attempt.task.added.sync for attempt in attempts):
            is_unjudged = True
        # A later verdict on the whole line, in which tests explain any failure, covers all the work on it.
        if move.green or (move.known_failures and not attempts):
            is_unjudged = False
        if move.green is not None:
            was_unexplained = is_unexplained
    return is_unjudged


def correcting_the_check(session: Session) -> str:
    """Return the command that judges the saved work by another check."""
    return f"ramet resume --check CMD --session {session.id}"


def flags_for_installs(tasks: Iterable[Task]) -> list[str]:
    """Return the flag of `resume` that opens the registries for which these tasks wait, if any does."""
    stalls = [attempt.stalled for task in tasks for attempt in task.latest.values() if attempt.stalled]
    hosts = dict.fromkeys(host for stall in stalls for host in stall.hosts)
    if not hosts:
        return []
    return ["--install-network", "all" if "all" in hosts else shlex.quote(",".join(hosts))]


def allowing_known_failures(session: Session) -> str:
    """Return the command that lets the result through in spite of the known failures."""
    return f"ramet resume --known-failures allow --session {session.id}"


def _held_back_by_known_failures(session: Session) -> str:
    known = session.known_failures
    parts = [f"the check fails, but only for {count(len(known), 'known failure')} ({name_tests(known, 5)})"]
    if session.merged_anything:
        parts.append(f"what was merged is at {session.line_ref(e.ROOT)}")
    parts.append(f"to accept those that fail on the base, run `{allowing_known_failures(session)}`")
    return "; ".join(parts)


def undelivered(session: Session) -> str | None:
    """Say why the result branch does not hold what was merged, if it does not."""
    root = session.lines.get(e.ROOT)
    if session.delivered or root is None or root.green is None:
        return None
    if session.start.in_place:
        return "the check fails on the folder"
    if red_only_for_known_failures(session):
        return _held_back_by_known_failures(session)
    if not root.green and not session.merged_anything:
        return "the check fails on the base, and nothing was merged"
    cause = f"the branch {session.start.branch} could not be moved" if root.green else "the check fails on the result"
    return f"{cause}; what was merged is at {session.line_ref(e.ROOT)}"


def status(session: Session, live: bool) -> str:
    """Return the one word for how the whole session stands."""
    if session.stop is None:
        return "running" if live else "crashed"
    return _STATUS_BY_EXIT.get(session.stop.exit, "interrupted")


def problems(session: Session) -> list[str]:
    """Return what went wrong with the session as a whole, apart from its tasks."""
    found = []
    if session.stop and session.stop.reason:
        found.append(session.stop.reason)
    if reason := undelivered(session):
        found.append(reason)
    root = session.lines.get(e.ROOT)
    has_earlier_result = session.branch_commit not in (None, session.start.base)
    if has_earlier_result and root and root.green is False and not session.start.in_place:
        found.append(f"the branch {session.start.branch} was left as it was, at an earlier result")
    return found
