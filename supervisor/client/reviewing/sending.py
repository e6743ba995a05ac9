"""Getting the user's comments to an agent, whatever state it and its session are in."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ramet.supervisor.client.decisions import Outcome, read_outcome
from ramet.supervisor.client.reaching import call_patiently
from ramet.supervisor.client.reviewing.deciding import carry_out
from ramet.supervisor.client.reviewing.notebook import RESULT
from ramet.supervisor.control import protocol as p
from ramet.supervisor.control.client import NotRunning
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.log.follow import follow
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Task
from ramet.supervisor.scheduling.decisions import open_line
from ramet.supervisor.text import count, one_line

# A task may finish, or its session stop, between the look at its state and the request.
_TRIES = 5
_POLL_SECONDS = 0.05


@dataclass(eq=False)
class Delivery:
    """One message for a task, and what came of sending it."""

    task: str
    text: str
    error: Exception | None = None
    ran_session: bool = False  # the session had stopped, and was run for this message


def recipient(session: Session, subject: str) -> Task:
    """Return the agent that takes comments on the subject, or say why there is none and what to do instead."""
    if subject == RESULT:
        if session.lead is None:
            raise BadInput("This session has no lead to take comments on the result. t goes to the task of this line.")
        return session.lead
    task = session.task(subject)
    if task.spec.command:
        raise BadInput(
            f"{one_line(task.id, 40)} runs a command, which cannot read comments. "
            "Give its work up with x, or have an agent mend it: /spawn TEXT on the main screen."
        )
    return task


def obstacle(task: Task) -> str:
    """Say why a task that has ended cannot start again, and what to do instead. Without an obstacle, this is empty."""
    if not _is_shut_in(task) or _waits_for_ancestor(task):
        return ""
    ancestor = next(ancestor for ancestor in _ancestors(task) if not _is_shut_in(ancestor))
    name = one_line(ancestor.id, 40)
    return (
        f"{one_line(task.id, 40)} cannot start again, since it worked for {name}, whose work is not in the result. "
        f"Comment on {name} instead."
    )


def effect_on_task(task: Task) -> str:
    """Say what the task will do if it is sent comments now."""
    if task.state is State.MERGING and task.attempt and task.attempt.stalled:
        return "Its merge is paused. It gets them only after that has gone on, if the interface is still open."
    if _is_between_states(task):
        return "Its work is being merged or saved. It gets them when that is over, if the interface is still open."
    if task.state is State.REVIEW and len(task.lanes) > 1:
        return "Each attempt of the race gets them, and goes back to work."
    if task.state is State.REVIEW:
        return "Its held work goes back to it."
    if not task.ending:
        return "It reads them before its next step."
    if task.last_landed:
        return "It starts again on the result. What it has landed stays."
    if task.dropped or (task.attempt and task.attempt.last_standing is None):
        return "It starts again on the result, without the work that you took out."
    return "It starts again from its saved work."


def effect_on_stopped_session(session: Session, tasks: Sequence[Task]) -> str:
    """Say how much of a session that has stopped will run if these tasks are sent comments."""
    if not any(_needs_whole_session(session, task) for task in tasks):
        which = "this task" if len(tasks) == 1 else "these tasks"
        return f"The session has stopped, and is run for {which} alone."
    others = [other for other in session.unfinished if other not in tasks and other.state is not State.REVIEW]
    if others:
        return f"The session is resumed, so {count(len(others), 'other task')} would go on too."
    return "The session is resumed."


def deliver_all(folder: SessionFolder, deliveries: Sequence[Delivery], resume: Callable[[], object]) -> Outcome | None:
    """Send each message, and note in it what went wrong. `resume` starts the session's supervisor. This blocks.

    If a stopped session is run for these tasks alone, this returns how they stand once it has stopped again.
    """
    session = folder.read()
    threads = []
    # The first message decides how much of a stopped session runs, and the others join that supervisor.
    for delivery in sorted(deliveries, key=lambda one: not _needs_whole_session(session, session.task(one.task))):
        # Each has a thread, so that a task which is being merged holds up no other.
        thread = threading.Thread(target=_deliver_or_note_error, args=(folder, delivery, resume), daemon=True)
        thread.start()
        threads.append(thread)
        while thread.is_alive() and not folder.is_live():
            thread.join(_POLL_SECONDS)
    for thread in threads:
        thread.join()
    if folder.is_live() or not any(delivery.ran_session for delivery in deliveries):
        return None
    reached = dict.fromkeys(delivery.task for delivery in deliveries if delivery.error is None)
    return read_outcome(folder, list(reached))


def _deliver_or_note_error(folder: SessionFolder, delivery: Delivery, resume: Callable[[], object]) -> None:
    try:
        _deliver(folder, delivery, resume)
    except Exception as error:  # a thread has no caller to raise it to
        delivery.error = error


def _deliver(folder: SessionFolder, delivery: Delivery, resume: Callable[[], object]) -> None:
    name = delivery.task
    for _ in range(_TRIES):
        session, live = _when_reachable(folder, name)
        task = session.task(name)
        if reason := obstacle(task):
            raise BadInput(reason)
        if live:
            if _ask(folder, task, delivery.text):
                return
        elif _needs_whole_session(session, task):
            resume()
        else:
            carry_out(folder, p.Reopen(name, delivery.text))
            delivery.ran_session = True
            return
    raise RametError(f'"{name}" could not be reached, since the session keeps stopping. `ramet ps` says why.')


def _ask(folder: SessionFolder, task: Task, text: str) -> bool:
    """Send the message to a running session, and return whether it has arrived. If not, it is worth another try."""
    # Comments are no answer to a question that the agent has open.
    request = p.Reopen(task.id, text) if _is_at_rest(task) else p.Send(task.id, text, interrupt=False, heard=())
    try:
        call_patiently(folder, request)
    except RametError as error:
        now = folder.read().task(task.id)
        if not isinstance(error, NotRunning) and _phase(now) == _phase(task):
            raise
        return any(message.text == text for message in now.messages[len(task.messages) :])
    return True


def _when_reachable(folder: SessionFolder, name: str) -> tuple[Session, bool]:
    """Wait while the task's work is being merged or saved. Return the state then, and whether the session is live."""
    for session, live in follow(folder):  # noqa: B007 (the last is returned)
        if not _is_between_states(session.task(name)):
            break
    return session, live


def _phase(task: Task) -> tuple[bool, bool]:
    return _is_at_rest(task), _is_between_states(task)


def _is_at_rest(task: Task) -> bool:
    return task.ending is not None or task.state is State.REVIEW


def _is_between_states(task: Task) -> bool:
    """Return whether the task is past reading messages, and cannot be reopened yet."""
    if _waits_for_ancestor(task):
        return True
    if task.interactive or _is_at_rest(task):
        return False
    return task.cancel is not None or task.settled or task.state is State.MERGING


def _needs_whole_session(session: Session, task: Task) -> bool:
    return session.interactive or not _is_at_rest(task) or _waits_for_ancestor(task)


def _is_shut_in(task: Task) -> bool:
    """Return whether the task has ended, and has nowhere to merge further work."""
    return task.ending is not None and open_line(task, ()) is None


def _waits_for_ancestor(task: Task) -> bool:
    """Return whether the task may be able to start again once the work of an ancestor has been merged."""
    return _is_shut_in(task) and any(ancestor.state is State.MERGING for ancestor in _ancestors(task))


def _ancestors(task: Task) -> list[Task]:
    """Return the task's parent, that one's parent, and so on."""
    return [task.parent, *_ancestors(task.parent)] if task.parent else []
