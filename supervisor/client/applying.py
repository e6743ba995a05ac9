"""`ramet apply` and its undo, for the command, the interface, the Python API and `ramet mcp`."""

from ramet.supervisor.client import jobs, processes
from ramet.supervisor.client.delivery import Say, adopt_users_commits, bring_in
from ramet.supervisor.client.lookup import require_commits, require_stored
from ramet.supervisor.client.preparing import prepare_delivery, shape_for
from ramet.supervisor.delivery.selecting import require_one_result
from ramet.supervisor.delivery.shape import Shape
from ramet.supervisor.errors import BadInput, RametError, Stopped
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.merge import undoing
from ramet.supervisor.merge.applied import Applied, ApplyOptions, Undone
from ramet.supervisor.merge.apply import head_to_sync
from ramet.supervisor.merge.applying import apply_commit, ready_checkout, require_result
from ramet.supervisor.merge.working_files import with_tasks_already_there


def sync_and_apply(
    checkout: Repository, folder: SessionFolder, options: ApplyOptions, say: Say
) -> tuple[Session, Applied]:
    """Bring the result into the user's checkout. If their branch has moved, it is synced into the result first."""
    session = require_commits(folder)
    options.require_sense(session)
    if options.tasks:
        require_one_result(session)
    for recovery in ready_checkout(checkout):
        say(recovery.report)
    require_stored(checkout, session, session.result)
    session = adopt_users_commits(checkout, folder, session, say, "Nothing was changed")
    session = _sync_head(checkout, folder, session, say)
    require_result(checkout, session)
    tasks = session.ids_of(options.tasks)
    receiver = session.start.base if session.start.dirty else checkout.resolve("HEAD")
    if options.uncommitted or session.start.dirty:
        tasks = with_tasks_already_there(checkout, session, tasks)
        shape = Shape()
    else:
        shape = shape_for(
            checkout, session, receiver, say, history=options.history, signoff=options.signoff, sign=options.sign
        )
    contents = prepare_delivery(checkout, folder, names=tasks, shape=shape, receiver=receiver, say=say)
    session = folder.read()
    return session, apply_commit(checkout, session, contents.commit, tasks=tasks, uncommitted=options.uncommitted)


def undo(checkout: Repository, only_of: str | None, say: Say) -> Undone:
    """Take back the checkout's last apply. With `only_of`, that must have been of the session with this id."""
    if checkout.in_place:
        raise BadInput(f"{checkout.root} is not in a git repository, so there is no `ramet apply` to undo.")
    for recovery in ready_checkout(checkout, undoing.COMMAND):
        # Whoever repeats an undo that was killed wants that one done, and not the next as well.
        if recovery.command == undoing.COMMAND and recovery.is_finished:
            raise RametError(f"{recovery.report} Nothing more was undone. To go further back, run it again.")
        say(recovery.report)
    return undoing.undo_last_apply(checkout, only_of)


def apply_in_subprocess(
    checkout: Repository, folder: SessionFolder, options: ApplyOptions, say: Say | None = None
) -> tuple[Session, Applied]:
    """Do as `sync_and_apply` does, in a process of its own."""
    job = jobs.Apply(folder=str(folder.path), options=options)
    applied = processes.run_operation(job, checkout.root, Applied, say)
    return folder.read(), applied


def undo_in_subprocess(checkout: Repository, only_of: str | None, say: Say | None = None) -> Undone:
    """Do as `undo` does, in a process of its own."""
    return processes.run_operation(jobs.Undo(only_of=only_of), checkout.root, Undone, say)


def _sync_head(checkout: Repository, folder: SessionFolder, session: Session, say: Say) -> Session:
    """Sync the user's branch if it has moved, and return the state afterwards."""
    head = head_to_sync(checkout, session)
    if head is None:
        return session
    say("Your branch has moved, so it is synced into the result first.")
    session, syncs = bring_in(checkout, folder, head)
    for task in syncs:
        if not task.ending:
            raise Stopped("Nothing was changed: the sync has not finished. Run `ramet apply` again.", session.exit)
        if task.state is not State.MERGED:
            raise RametError(
                f"Nothing was changed: your branch could not be synced ({task.state}), because {task.reason}\n"
                f"To finish by hand: git merge {session.start.branch}"
            )
    return session
