"""How the outcome of an operation is judged and worded, alike on the command line and in the interface."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ramet.supervisor.errors import Exit
from ramet.supervisor.log.events import ROOT
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import count, listing, one_line, plain
from ramet.supervisor.views import rows, status

if TYPE_CHECKING:
    from ramet.supervisor.merge.applied import Applied
    from ramet.supervisor.publish.proposals import Proposal, Published


def exit_code(session: Session, tasks: Sequence[Task]) -> int:
    """Return the exit code that these tasks alone deserve, once they have come to rest."""
    if all(task.ending for task in tasks):
        landed = all(task.ok and not status.unlanded_ancestor(task) for task in tasks)
        return Exit.OK if landed else Exit.INCOMPLETE
    if session.stop:
        return session.exit
    from ramet.supervisor.scheduling.waiting import at_rest

    if at_rest(session, tasks) or any(status.hint(session, task) for task in tasks):
        return Exit.PAUSED
    return session.exit


def still_red(session: Session) -> str | None:
    """Say that the check fails on the root line, if it does. A sync has then brought nothing into the result."""
    root = session.lines.get(ROOT)
    if root is None or root.green is not False:
        return None
    return f"There is no result yet: {status.undelivered(session)}"


def describe_tasks(session: Session, tasks: Sequence[Task]) -> list[str]:
    """Return a line on how each task stands, and beneath it what the user can do about that."""
    if not tasks:
        return ["There was nothing to do."]
    lines = []
    for task in tasks:
        row = rows.task_row(session, task, live=False)
        reason = f" ({row['reason']})" if row["reason"] else ""
        lines.append(one_line(f"{row['id']}: {row['state']}{reason}", 400))
        if row["hint"]:
            lines.append(f"  {plain(row['hint'])}")
    return lines


def cautions_after_applying(session: Session, applied: "Applied") -> list[str]:
    """Return what the user should know about the files that have just been applied."""
    cautions = []
    all_flagged = {path for attempt in session.attempts.values() for path in attempt.flagged}
    if flagged := sorted(all_flagged.intersection(applied.files)):
        cautions.append(f"Read {listing(flagged, 20)} before you commit or push: it runs outside any sandbox.")
    if session.unfinished:
        left = count(len(session.unfinished), "task")
        cautions.append(f"This is only part of the result: session {session.id} has {left} unfinished.")
    if note := status.only_with_parents(session):
        cautions.append(note)
    return cautions


def describe_push(session: Session, published: "Published") -> list[str]:
    """Return the sentences that say what was pushed."""
    lines = []
    if session.unfinished:
        lines.append(f"This is only part of the result: {count(len(session.unfinished), 'task')} unfinished.")
    if note := status.only_with_parents(session):
        lines.append(note)
    if not published.pull_requests:
        lines.append("The result changes nothing, so nothing was pushed.")
    elif not published.remote:
        lines.append("This was a dry run, so nothing was pushed.")
    else:
        for proposal in published.pull_requests:
            lines += _describe_sent(proposal, published.remote)
    return lines


def _describe_sent(proposal: "Proposal", remote: str) -> list[str]:
    if proposal.pushed:
        lines = [f"Pushed {proposal.branch} to {remote}."]
    else:
        lines = [f"{proposal.branch} on {remote} has all of this work already, so nothing was pushed."]
    if proposal.url and not proposal.created:
        lines.append("Its pull request was open already, and keeps its title and body.")
        if proposal.pushed:
            lines.append("They describe the earlier commits. `ramet pr --dry-run` prints new ones.")
    return lines


def show_proposals(proposals: Sequence["Proposal"]) -> str:
    """Return the branch, the title and the body of each proposal."""
    texts = []
    for proposal in proposals:
        heading = f"Branch: {proposal.branch}"
        texts.append(f"{heading}\nTitle: {proposal.title}\n\n{proposal.body.rstrip()}" if proposal.title else heading)
    return f"\n\n{'-' * 40}\n\n".join(texts)
