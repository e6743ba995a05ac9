"""Describing one task's own work, over one round or several. The functions here block.

A subject from here is not shaped yet, and may hold the mark for a sentence about the files.
"""

from collections.abc import Sequence

from ramet.ipc.file_sentence import has_mark
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import LANDED, State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.messages import rounds
from ramet.supervisor.merge.messages.description import Description, cleaned, cleaned_subject, paragraphs
from ramet.supervisor.merge.messages.form import Form
from ramet.supervisor.merge.messages.own_commits import OwnCommit, own_commits, own_statuses
from ramet.supervisor.text import clipped, one_line

_MAX_BODY = 20_000
_MAX_OWN_SUBJECT = 250
# Such a commit mends an earlier one, and says nothing of its own.
_FIXUPS = ("fixup! ", "squash! ", "amend! ")


def describe_rounds(repo: Repository, form: Form, attempts: Sequence[Attempt]) -> Description:
    """Return one description for these rounds of a task. The messages that it does not use are in its body."""
    task = attempts[0].task
    messages = []
    in_words = []  # the messages that say more than which files have changed
    for attempt in attempts:
        of_round = messages_of_round(repo, form, attempt)
        if not has_mark(of_round[0].subject):
            in_words += of_round
        elif len(attempts) > 1:
            subject = form.with_files(of_round[0].subject, own_statuses(repo, [attempt]))
            messages.append(Description(subject))
            continue
        messages += of_round
    whole = None
    if not rounds.has_merged_children(attempts[-1]) and not rounds.is_follow_up(attempts[0]):
        whole = latest_description(attempts[-1])
    if amended := _amended_message(repo, attempts):
        superseded = messages_of_round(repo, form, attempts[0])
        return _folded(amended, [message for message in in_words if message not in superseded])
    if whole and not _is_reworded(repo, attempts[0], whole):
        first = rounds.as_description(whole, task)
        return _folded(first, messages)
    if in_words:
        return _folded(in_words[0], messages)
    return rounds.undescribed_edits(form, attempts[0])


def _amended_message(repo: Repository, attempts: Sequence[Attempt]) -> Description | None:
    """Return the message with which the agent last amended this work, after its first round had landed."""
    task = attempts[0].task
    for later in reversed(_chain_as_of(attempts[-1])[len(attempts[0].chain) :]):
        if later.state in LANDED and any(earlier.amends_settled for earlier in later.since_last_landing):
            for commit in own_commits(repo, later):
                if not commit.by_ramet and commit.subject:
                    return Description(cleaned_subject(commit.subject, task), cleaned(commit.body, task))
    return None


def latest_description(attempt: Attempt) -> e.ChangeDescribed | None:
    """Return the task's description as of this landing. A later round that changed no file may have mended it."""
    return rounds.last_described(_chain_as_of(attempt))


def _chain_as_of(attempt: Attempt) -> list[Attempt]:
    """Return the lane's attempts up to this landing, and those of the rounds right after it that changed no file."""
    attempts = attempt.chain
    for later in attempt.task.latest[attempt.lane].chain[len(attempts) :]:
        if later.state is State.MERGED:
            break
        if later.state in LANDED:
            attempts = later.chain
    return attempts


def messages_of_round(repo: Repository, form: Form, attempt: Attempt) -> list[Description]:
    """Return all that was said about a round's own edits, the best first. There is at least one message."""
    task = attempt.task
    committed = [
        _message_of(commit, task)
        for commit in own_commits(repo, attempt)
        if not commit.by_ramet and commit.subject and not commit.subject.startswith(_FIXUPS)
    ]
    described = rounds.described_edits(attempt)
    given = rounds.last_described(attempt.since_last_landing)
    if described and given and not _is_reworded(repo, attempt, given):
        return [described, *committed]
    return committed or [rounds.undescribed_edits(form, attempt)]


def _message_of(commit: OwnCommit, task: Task) -> Description:
    """Return a child's message, within bounds. A whole message must fit into one argument of git."""
    subject = one_line(cleaned_subject(commit.subject, task), _MAX_OWN_SUBJECT)
    return Description(subject, clipped(cleaned(commit.body, task), _MAX_BODY // 4))


def _is_reworded(repo: Repository, attempt: Attempt, described: e.ChangeDescribed) -> bool:
    """Return whether the agent, sent back after it gave this description, has put all its work into one commit."""
    earlier = next((other for other in attempt.since_last_landing[:-1] if other.described is described), None)
    if earlier is None:
        return False
    commits = own_commits(repo, attempt)
    if len(commits) != 1 or commits[0].by_ramet:
        return False
    # The id says nothing, since `fix` makes a commit again too.
    messages_before = {(commit.subject, commit.body) for commit in own_commits(repo, earlier)}
    return (commits[0].subject, commits[0].body) not in messages_before


def _folded(first: Description, messages: Sequence[Description]) -> Description:
    """Return `first`, with the other messages as a list below its body."""
    parts = [first.body]
    room = _MAX_BODY
    left_out = 0
    for message in dict.fromkeys(messages):
        if message == first or has_mark(message.subject):
            continue
        heading = "" if message.subject == first.subject else f"* {message.subject}"
        says_nothing = message.body in first.body or message.body.startswith(rounds.PART_OF)
        entry = paragraphs(heading, "" if says_nothing else message.body)
        if len(entry) > room:
            entry = heading
        if len(entry) > room:
            left_out += 1
        else:
            parts.append(entry)
            room -= len(entry)
    if left_out:
        parts.append(f"* And {left_out:,} more")
    return Description(first.subject, paragraphs(*parts), first.review)
