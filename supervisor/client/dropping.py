"""`ramet drop`, for the command, the interface, the Python API and `ramet mcp`."""

from collections.abc import Sequence

from ramet.supervisor.client import jobs, processes
from ramet.supervisor.client.asking import ask
from ramet.supervisor.client.decisions import Outcome, read_outcome
from ramet.supervisor.client.delivery import Say
from ramet.supervisor.client.lookup import repository_of, require_commits, require_stored
from ramet.supervisor.control import protocol
from ramet.supervisor.delivery import dependence, selecting
from ramet.supervisor.delivery.pieces import Piece, pieces_of
from ramet.supervisor.delivery.received import received_by
from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Task
from ramet.supervisor.merge.apply import applied_ref
from ramet.supervisor.merge.working_files import uncommitted_applies
from ramet.supervisor.text import plain


def drop(folder: SessionFolder, names: Sequence[str], say: Say) -> Outcome:
    """Take the tasks' work out of the result, or else change nothing and raise."""
    session = require_commits(folder)
    repo = repository_of(folder)
    require_stored(repo, session, session.result)
    names = session.ids_of(names)
    # A drop that is wrong is found before a supervisor starts.
    pieces = pieces_of(repo, session)
    selecting.tasks_to_drop(session, pieces, names)
    earlier = [task for task in map(session.task, names) if task.dropped]
    going = {member.id for name in names for member in session.task(name).family()}

    session, (choice,) = ask(repo, folder, protocol.Drop(tuple(names)))
    if isinstance(choice.answer, e.ChoiceRefused):
        raise RametError(_why_refused(repo, session, choice.answer, names, going))
    if earlier:
        say(plain(f"The work of {selecting.quoted(earlier)} was dropped already."))
    if choice.dropped:
        remarks, gone = dependence.what_stays(
            repo,
            session,
            choice.dropped.new,
            going=[piece for piece in pieces if piece.task.id in going],
            staying=[piece for piece in pieces if piece.task.id not in going],
        )
        for remark in [*remarks, *where_it_still_is(repo, session, gone)]:
            say(plain(remark))
        names = [*names, *choice.dropped.tasks]
    return session, [session.task(name) for name in dict.fromkeys(names)]


def drop_in_subprocess(folder: SessionFolder, names: Sequence[str], say: Say = lambda _: None) -> Outcome:
    """Do as `drop` does, in a process of its own."""
    job = jobs.Drop(folder=str(folder.path), tasks=tuple(names))
    return read_outcome(folder, processes.run_operation(job, repository_of(folder).root, list[str], say))


def _why_refused(
    repo: Repository, session: Session, refused: e.ChoiceRefused, names: Sequence[str], going: set[str]
) -> str:
    pieces = pieces_of(repo, session)
    return dependence.why_not_dropped(
        repo,
        session,
        refused,
        going=[piece for piece in pieces if piece.task.id in going],
        staying=[piece for piece in pieces if piece.task.id not in going],
        names=names,
    )


def where_it_still_is(repo: Repository, session: Session, dropped: Sequence[Piece]) -> list[str]:
    """Return what the user should know if the work has been applied or pushed."""
    remarks = []
    checkout = f"refs/heads/{session.checkout}" if session.checkout else "HEAD"
    committed = _held_by(repo, session, dropped, [checkout, applied_ref(session)])
    if applied := [*committed, *_in_working_files(repo, session, dropped)]:
        remarks.append(
            f"You have applied the work of {selecting.quoted(applied)}, and this has not changed your files. "
            f"The next `ramet apply --session {session.id}` takes it out of them."
        )
    if pushed := _held_by(repo, session, dropped, list(repo.refs(f"refs/remotes/*/{session.start.branch}"))):
        remarks.append(
            f"You have pushed the work of {selecting.quoted(pushed)}. "
            f"The next `ramet pr --session {session.id}` adds a commit that takes it out there."
        )
    for ref in repo.refs(f"refs/remotes/*/{session.start.branch}-*"):
        if in_part := _held_by(repo, session, dropped, [ref]):
            branch = ref.removeprefix("refs/remotes/")
            remarks.append(f"{branch} keeps the work of {selecting.quoted(in_part)}. See to its pull request yourself.")
    return remarks


def _held_by(repo: Repository, session: Session, pieces: Sequence[Piece], refs: Sequence[str]) -> list[Task]:
    """Return the tasks of those pieces that one of the refs has, in any shape."""
    commits = filter(None, map(repo.resolve, refs))
    holders = [received_by(repo, session, commit, session.start.base) for commit in commits]
    return [piece.task for piece in pieces if any(received.has(piece) for received in holders)]


def _in_working_files(repo: Repository, session: Session, pieces: Sequence[Piece]) -> list[Task]:
    """Return the tasks of those pieces that the last apply to the working files has written."""
    receipts = uncommitted_applies(repo, session)
    if not receipts:
        return []
    last = receipts[-1]
    named = {member.id for name in last.tasks for member in session.task(name).family()}
    return [piece.task for piece in pieces if piece.task.id in named or repo.is_ancestor(piece.key, last.commit)]
