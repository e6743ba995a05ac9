"""The messages of the commits that Ramet writes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.redact import without_secrets
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.settings.schema import TaskSpec
from ramet.supervisor.text import listing, one_line, plain

_SUBJECT_WIDTH = 72
_SUMMARY_WIDTH = 300
_MAX_BODY = 4000
# The sign that begins a reference to an issue, such as #12, or a mention, such as @name.
_REFERENCE_SIGN = re.compile(r"#(?=\d)|(?<!\w)@(?=\w)")


@dataclass(frozen=True)
class Description:
    """What a change does and why, in words that may be pushed. They quote nothing that the user pasted."""

    subject: str
    body: str = ""
    review: str = ""  # what a reviewer should look at


def work_message(session: Session, attempt: Attempt) -> str:
    """Return the message of the commit that saves the changes that a child left uncommitted."""
    spec = attempt.task.spec
    if spec.prompt and attempt.previous:
        reason = one_line(attempt.previous.reason or "", _SUMMARY_WIDTH)
        return _message(session, attempt, _subject(f"Revise {spec.id}"), reason)
    objective = plain(spec.objective).strip()
    subject = _subject(f"Run {objective}" if spec.command else objective)
    if subject.endswith(objective):
        return _message(session, attempt, subject)
    return _message(session, attempt, subject, objective[:_MAX_BODY])


def describe(repo: Repository, session: Session, attempts: Sequence[Attempt]) -> Description:
    """Return what the work of these landed attempts changes, and why. This blocks.

    They are the rounds of one task, or else all the work that is delivered together.
    """
    subject, _, body = work_message(session, attempts[0]).partition("\n\n")
    return Description(subject, body.rpartition("Ramet-Session:")[0].strip())


def delivered_message(repo: Repository, session: Session, attempts: Sequence[Attempt]) -> str:
    """Return the message of one commit that holds all the work of these landed attempts. This blocks."""
    description = describe(repo, session, attempts)
    return _message(session, attempts[0], description.subject, description.body)


def merge_message(session: Session, attempt: Attempt) -> str:
    """Return the message of the commit that merges the attempt into its line."""
    spec = attempt.task.spec
    if attempt.task.added.sync:
        return _message(session, attempt, f"Merge {session.start.branch}")
    return _message(session, attempt, _subject(f"Merge task {spec.id}"), one_line(spec.objective, _SUMMARY_WIDTH))


def repair_message(session: Session, attempt: Attempt) -> str:
    """Return the message of the commit that merges the line into the attempt's work."""
    return _message(session, attempt, _subject(f"Bring merged work into {attempt.task.id}"))


def relock_message(session: Session, attempt: Attempt, lock_files: Sequence[str]) -> str:
    """Return the message of the commit that brings lock files in line with the attempt's manifests."""
    return _message(session, attempt, _subject(f"Update {listing(lock_files)}"))


def parent_sync_message(session: Session, attempt: Attempt) -> str:
    """Return the message of the commit that merges a parent's work with that of its children."""
    return _message(session, attempt, _subject(f"Combine {attempt.task.id} with its children's work"))


def publishable(text: str, spec: TaskSpec) -> str:
    """Return a text about a task in a form that may be pushed, without the secrets of the environment.

    A row of data must not mention anyone or close an issue either. The user's own words may.
    """
    text = without_secrets(text)
    if isinstance(spec.item, dict | list):
        return _REFERENCE_SIGN.sub(r"\g<0> ", text)
    return text


def _subject(text: str) -> str:
    return one_line(text, _SUBJECT_WIDTH)


def _message(session: Session, attempt: Attempt, subject: str, body: str = "") -> str:
    trailers = f"Ramet-Session: {session.id}\nRamet-Task: {attempt.task.id}\n"
    paragraphs = [paragraph for paragraph in (subject, body, trailers) if paragraph]
    return publishable("\n\n".join(paragraphs), attempt.task.spec)
