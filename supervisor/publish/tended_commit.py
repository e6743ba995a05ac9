"""The commits that `--pr-each` adds to a branch that is on the remote already. The functions here block.

Each is built on what the branch has, so no push is ever forced. An agent works on the branch's own files, so its
commits go right on top. A command starts afresh from the base: its output replaces its earlier output, and whatever
people have pushed is then merged with that.
"""

from typing import NamedTuple

from ramet.ipc.file_sentence import MARK, has_mark
from ramet.supervisor.delivery.reshaping import reshape
from ramet.supervisor.delivery.shape import Shape
from ramet.supervisor.git.authoring import Authorship, Committer
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.markers import files_with_new_markers
from ramet.supervisor.merge.messages import rounds
from ramet.supervisor.merge.messages.description import Description, cleaned_subject
from ramet.supervisor.merge.messages.form import Form
from ramet.supervisor.merge.messages.own_commits import statuses_between
from ramet.supervisor.publish.task_commit import can_push_again, unshaped_work


class Joined(NamedTuple):
    """The merge of a task's commit with what others have pushed. It has no commit if the two conflict."""

    commit: str | None
    conflicts: tuple[str, ...] = ()


def tended_commit(repo: Repository, session: Session, attempt: Attempt, receiver: str) -> str:
    """Return a commit with the attempt's files that follows the branch. `receiver` is its tip on the remote."""
    tending = attempt.tending
    assert tending
    onto = tending.own if attempt.task.spec.command else tending.head
    for earlier in attempt.task.attempts:
        if earlier.tending is tending and earlier.push:
            pushed = earlier.push.commit or earlier.tip
            has_arrived = repo.is_ancestor(pushed, receiver)
            if earlier.tip == attempt.tip and (has_arrived or can_push_again(repo, session, earlier.push)):
                return pushed
            if has_arrived:
                onto = pushed
    if onto is None:
        return reshape(repo, session, unshaped_work(repo, session, attempt), Shape.of(session.settings)).commit

    committer = _committer(repo, session)
    tree = repo.tree(attempt.tip)
    if not repo.is_ancestor(attempt.base, onto):
        subject = f"Merge branch '{tending.base_branch}' into {tending.branch}"
        message = _merge_message(session, attempt, subject)
        onto = committer.commit(_files_of_merge(repo, attempt, tending), [onto, attempt.base], message)
    if tree != repo.tree(onto):
        onto = committer.commit(tree, [onto], _message(repo, session, attempt, onto))
    return onto


def join(repo: Repository, session: Session, attempt: Attempt, own: str, receiver: str, branch: str) -> Joined:
    """Merge the task's commit `own` into `receiver`, the tip of its branch on the remote."""
    merged = repo.merge(receiver, own)
    if not merged.clean:
        return Joined(None, merged.conflicts)
    message = _merge_message(session, attempt, f"Merge the latest work of {attempt.task.id} into {branch}")
    return Joined(_committer(repo, session).commit(merged.tree, [receiver, own], message))


def _committer(repo: Repository, session: Session) -> Committer:
    return Committer(repo, signoff=session.settings.signoff, sign=session.settings.sign)


def _files_of_merge(repo: Repository, attempt: Attempt, tending: e.TendingPlanned) -> str:
    """Return the tree for the merge of the base. What was asked for besides gets a commit that can be read alone."""
    opener = attempt.first_of_tending
    if not tending.material or opener.base != attempt.base:
        return repo.tree(attempt.tip)
    marked = files_with_new_markers(repo, opener.base, opener.start)
    return repo.with_files(repo.tree(opener.start), attempt.tip, marked)


def _merge_message(session: Session, attempt: Attempt, subject: str) -> Authorship:
    subject = cleaned_subject(subject, attempt.task)
    return Authorship(message=Form.of(session, [attempt.task]).merge_message(subject, Description(subject)))


def _message(repo: Repository, session: Session, attempt: Attempt, parent: str) -> Authorship:
    form = Form.of(session, [attempt.task])
    described = rounds.last_described(attempt.since_last_landing)
    if attempt.task.spec.command:
        description = rounds.undescribed_edits(form, attempt)
    elif described and described.own_subject:
        description = Description(cleaned_subject(described.own_subject, attempt.task))
    else:
        description = rounds.described_edits(attempt) or Description(form.styled(MARK + _purpose(attempt)))
    if has_mark(description.subject):
        subject = form.with_files(description.subject, statuses_between(repo, parent, attempt.tip))
        description = Description(subject, description.body)
    return Authorship(message=form.message(description))


def _purpose(attempt: Attempt) -> str:
    assert attempt.tending
    if attempt.tending.remarks:
        return " after review"
    return " to pass the checks" if attempt.tending.failed_checks else ""
