"""The messages of the commits that Ramet writes."""

import re

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.redact import without_secrets
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.text import one_line, plain


def work_message(session: Session, attempt: Attempt) -> str:
    """For the changes that a child left uncommitted."""
    spec = attempt.task.spec
    if spec.prompt and attempt.previous:
        return _message(
            session, attempt, one_line(f"Revise {spec.id}", 72), one_line(attempt.previous.reason or "", 300)
        )
    objective = plain(spec.objective).strip()
    subject = one_line(f"Run {objective}" if spec.command else objective, 72)
    return _message(session, attempt, subject, "" if subject.endswith(objective) else objective[:4000])


def merge_message(session: Session, attempt: Attempt) -> str:
    spec = attempt.task.spec
    if attempt.task.added.sync:
        return _message(session, attempt, f"Merge {session.start.branch}", "")
    return _message(session, attempt, one_line(f"Merge task {spec.id}", 72), one_line(spec.objective, 300))


def repair_message(session: Session, attempt: Attempt) -> str:
    return _message(session, attempt, one_line(f"Bring merged work into {attempt.task.id}", 72), "")


def exchange_message(session: Session, attempt: Attempt) -> str:
    return _message(session, attempt, one_line(f"Combine {attempt.task.id} with its children's work", 72), "")


def _message(session: Session, attempt: Attempt, subject: str, body: str) -> str:
    trailers = f"Ramet-Session: {session.id}\nRamet-Task: {attempt.task.id}\n"
    return publishable("\n\n".join(filter(None, [subject, body, trailers])), attempt.task.spec)


def publishable(text: str, spec: TaskSpec) -> str:
    """A row of data must not mention anyone or close an issue. The user's own words may."""
    text = without_secrets(text)
    return re.sub(r"#(?=\d)|(?<!\w)@(?=\w)", r"\g<0> ", text) if isinstance(spec.item, dict | list) else text
