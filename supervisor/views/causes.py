"""Why a task did not land, as a word for scripts and as a sentence that says what to do next."""

from ramet.supervisor.errors import Cause
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, NOT_LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.models.pacing import held_back
from ramet.supervisor.text import argument, one_line
from ramet.supervisor.views import questions, status

# Each of these is followed by the command that goes on. In them, {logs} is the command that shows the transcript.
_ADVICE = {
    Cause.BLOCKED: "Remove what blocked it",
    Cause.MODEL: "See what its model did with `{logs}`, mend that or choose another model",
    Cause.COMMAND: "See its output with `{logs}`, mend the cause",
    Cause.LIMIT: "Raise the limit that it met",
    Cause.SETUP: "Mend the setup or the setting that failed",
    Cause.DEPENDENCIES: "See with `{diff}` what it declares",
    Cause.CHECK: "Look at the refused work with `{diff}`",
    Cause.CONFLICT: "See with `{diff}` what conflicts",
    Cause.SCOPE: "See with `{diff}` what it changed",
    Cause.HOOK: "Deal with what your hook refused",
    Cause.MACHINE: "Mend what went wrong on this machine",
    Cause.INTERNAL: "Report this as a fault in Ramet",
}
_SETTINGS_ARE_KEPT = "The session keeps its settings, so change one with its flag, or else in a new session."


def cause(session: Session, task: Task) -> Cause | None:
    """Return why the task did not land or is paused.

    This is None if it landed, is at work or is held for review, and if the user stopped it.
    """
    if status.unlanded_ancestor(task) or _waited_in_vain(task):
        return Cause.BLOCKED
    attempt = task.attempt
    if attempt is None:
        return Cause.LIMIT if not task.ending and held_back(session, task) else None
    if task.state in NOT_LANDED or task.state is State.PAUSED:
        # Logs of the first release hold no causes, and only a conflict shows its own.
        return task.cause or (Cause.CONFLICT if task.state is State.CONFLICT else None)
    if attempt.stalled and task.state not in FINAL:
        return attempt.stalled.cause
    return None


def next_step(session: Session, task: Task, live: bool) -> str | None:
    """Say what the user can do about a task that did not land, is paused, or waits for review or an answer."""
    for question in task.open_questions:
        if question.asked.to == "user":
            then = "" if live else f", then `ramet resume --session {session.id}`"
            return f"It asks: {one_line(question.asked.text, 300)} Run `{questions.command(session, question)}`{then}."
    sentences = [_how_to_go_on(session, task, live), status.hint(session, task)]
    return " ".join(sentence for sentence in sentences if sentence) or None


def _waited_in_vain(task: Task) -> bool:
    """Return whether it ended only because a task that it needs, or its parent, did not land."""
    if task.ok:
        return False
    if task.state is State.SKIPPED:
        return True
    return task.state is State.CANCELLED and task.parent is not None and task.parent.state in NOT_LANDED


def _how_to_go_on(session: Session, task: Task, live: bool) -> str | None:
    if task.added.sync or task.unwanted:
        return None
    flag = f"--session {session.id}"
    command = f"ramet resume --retry {flag}" if task.ending else f"ramet resume {flag}"
    when = " once the session has stopped" if live else ""
    if task.attempt and task.attempt.lost and task.ending and not task.ok:
        return f"To have the work done again, run `{command}`{when}."
    if not task.ending and (flags := status.flags_for_installs([task])):
        return f"To let its install reach the registry, run `{command} {' '.join(flags)}`{when}."
    if task.failed_verdict and task.ending:
        kept = "The work that landed stays. " if task.last_landed else ""
        return f"{kept}To run its until command again, and further rounds if that fails, run `{command}`{when}."
    if found := cause(session, task):
        name = argument(task.id)
        advice = _ADVICE[found]
        if found is Cause.DEPENDENCIES and not task.ending:
            advice = "Mend what keeps its dependencies from being installed"
        if found is Cause.MACHINE and task.attempt and task.attempt.push and not task.attempt.landed:
            advice = "Mend what keeps it from its pull request"
        advice = advice.format(logs=f"ramet logs {flag} {name}", diff=f"ramet diff {flag} {name}")
        sentence = f"{advice}, then run `{command}`{when}."
        if task.ending and found in (Cause.LIMIT, Cause.SETUP):
            return f"{sentence} {_SETTINGS_ARE_KEPT}"
        return sentence
    if task.ending and not task.ok:
        return f"To give it another go, run `{command}`{when}."
    if not live and not task.ending and task.state is not State.REVIEW:
        return f"To go on, run `{command}`."
    return None
