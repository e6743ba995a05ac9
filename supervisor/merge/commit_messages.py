"""The messages of the commits that Ramet writes. Their parts are in `messages/`."""

from collections.abc import Sequence

from msgspec.structs import replace

from ramet.ipc.file_sentence import MARK, has_mark, joined
from ramet.supervisor.errors import Cause
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.redact import without_secrets
from ramet.supervisor.log.states import Again
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.messages import rounds
from ramet.supervisor.merge.messages.description import Description, cleaned, cleaned_subject, publishable
from ramet.supervisor.merge.messages.form import Form
from ramet.supervisor.merge.messages.many_tasks import Summary, by_task
from ramet.supervisor.merge.messages.one_task import messages_of_round
from ramet.supervisor.merge.messages.own_commits import statuses_between
from ramet.supervisor.merge.messages.style import recent_subjects
from ramet.supervisor.text import listing

__all__ = [
    "Description",
    "delivered_message",
    "describe",
    "merge_message",
    "parent_sync_message",
    "publishable",
    "relock_message",
    "repair_message",
    "work_message",
]


def work_message(session: Session, attempt: Attempt, *, midway: bool = False) -> str:
    """Return the message of the commit that saves the changes that a child left uncommitted.

    It may hold a mark, for which the worker puts a sentence about the files. `midway`, the work is not finished.
    """
    if attempt.own_side:
        return repair_message(session, attempt)
    form = Form.of(session, [attempt.task])
    if midway:
        # Only the first such commit is sure to hold the edits that a description was given for.
        if attempt.described and attempt.described.own_subject and attempt.tip == attempt.start:
            return form.message(Description(cleaned_subject(attempt.described.own_subject, attempt.task)))
        return form.message(Description(form.styled(MARK)))
    earlier = [other for other in attempt.since_last_landing[:-1] if other.tip != other.base]
    if attempt.task.spec.prompt and earlier:
        return form.message(_revision(form, attempt, earlier[-1]))
    return form.message(rounds.described_edits(attempt) or rounds.undescribed_edits(form, attempt))


def _revision(form: Form, attempt: Attempt, earlier: Attempt) -> Description:
    """Return what a commit holds that comes on top of the round's earlier work."""
    before = rounds.described_edits(earlier) or rounds.undescribed_edits(form, earlier)
    now = rounds.described_edits(attempt)
    if now and now.subject != before.subject:
        return now
    purpose = ""
    if earlier.cause is Cause.CHECK:
        purpose = " to pass the check"
    elif earlier.again is Again.REVISE:
        purpose = " after review"
    body = "" if has_mark(before.subject) else rounds.part_of(before.subject)
    return Description(form.styled(MARK + purpose), body)


def describe(repo: Repository, session: Session, attempts: Sequence[Attempt]) -> Description:
    """Return what the work of these landed attempts changes, and why. This blocks.

    They are the rounds of one task, or else all the work that is delivered together. A parent's attempt stands for its
    own edits, so its children's attempts must be given too if their work is meant.
    """
    summary = _summary(repo, session, attempts)
    shaped = summary.form.shaped(summary.description())
    return Description(without_secrets(shaped.subject), without_secrets(shaped.body), shaped.review)


def delivered_message(repo: Repository, session: Session, attempts: Sequence[Attempt]) -> str:
    """Return the message of one commit that holds all the work of these landed attempts. This blocks."""
    summary = _summary(repo, session, attempts)
    return summary.form.message(summary.for_commit())


def _summary(repo: Repository, session: Session, attempts: Sequence[Attempt]) -> Summary:
    start = session.start
    # The first release logged no subjects.
    subjects = start.recent_subjects or recent_subjects(repo, start.base, start.dirty)
    return Summary(repo, session, by_task(attempts), subjects)


def merge_message(repo: Repository, session: Session, attempt: Attempt) -> str:
    """Return the message of the commit that merges the attempt into its line. This blocks."""
    task = attempt.task
    form = Form.of(session, [task])
    if task.added.sync:
        return _merge(form, f"Merge branch '{session.start.branch}'")
    description = _merged_work(repo, form, attempt)
    if has_mark(description.subject):
        statuses = statuses_between(repo, attempt.base, attempt.tip)
        description = replace(description, subject=form.with_files(description.subject, statuses))
    subject = f'Merge "{form.shaped(description).subject}"'
    if form.is_conventional:
        # Commitlint knows a merge by the word "into".
        subject += f" into {cleaned_subject(task.parent.id, task) if task.parent else session.start.branch}"
    return form.merge_message(subject, description)


def _merged_work(repo: Repository, form: Form, attempt: Attempt) -> Description:
    """Return the description of all that the attempt brings to its line."""
    task = attempt.task
    if rounds.has_merged_children(attempt):
        if described := rounds.last_described(attempt.since_last_landing):
            return rounds.as_description(described, task)
        instruction = None if rounds.is_follow_up(attempt) else rounds.instruction(form, task)
        return Description(instruction or form.styled(MARK))
    # To ask git for a command's own commits would add a process to every task of a large batch.
    if task.spec.command and "commit" not in task.spec.command:
        return rounds.undescribed_edits(form, attempt)
    return messages_of_round(repo, form, attempt)[0]


def repair_message(session: Session, attempt: Attempt) -> str:
    """Return the message of the commit that merges the line into the attempt's work."""
    task = attempt.task
    form = Form.of(session, [task])
    work = rounds.described_edits(attempt) or rounds.undescribed_edits(form, attempt)
    name = cleaned_subject(task.id, task) if has_mark(work.subject) else f'"{work.subject}"'
    if task.added.sync:
        name = session.start.checkout or "your commits"
    conflicts = attempt.previous.conflicts if attempt.own_side and attempt.previous else attempt.conflicts
    body = cleaned(f"The two conflicted in {listing(conflicts)}.", task) if conflicts else ""
    return _merge(form, f"Merge the latest work into {name}", body)


def relock_message(session: Session, attempt: Attempt, lock_files: Sequence[str]) -> str:
    """Return the message of the commit that brings lock files in line with the attempt's manifests."""
    form = Form.of(session, [attempt.task])
    subject = form.with_files(form.styled(MARK), dict.fromkeys(lock_files, "M"))
    return form.message(Description(subject, "The declared dependencies have changed."))


def parent_sync_message(session: Session, attempt: Attempt) -> str:
    """Return the message of the commit that merges a parent's work with that of its children."""
    task = attempt.task
    names = [child.id for child in task.children if child.last_landed]
    children = joined(names) if 0 < len(names) <= 3 else "its children"
    return _merge(Form.of(session, [task]), cleaned_subject(f"Merge the work of {children} into {task.id}", task))


def _merge(form: Form, subject: str, body: str = "") -> str:
    return form.merge_message(subject, Description(subject, body))
