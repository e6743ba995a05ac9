"""Which pieces the user means by some ids, and whether `needs` lets them be chosen or dropped. All of it is pure.

A parent's id stands for its whole family. `pieces` are always those that the result holds.
"""

from collections.abc import Collection, Iterable, Sequence

from ramet.supervisor.delivery.pieces import Piece
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import FINAL, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import argument, listing


def command(session: Session, verb: str, names: Iterable[str]) -> str:
    """Return the command that does `verb` with these tasks."""
    unique = list(dict.fromkeys(names))
    words = ["ramet", verb, "--session", session.id]
    if any(name.startswith("-") for name in unique):
        words.append("--")
    return " ".join([*words, *(argument(name).removeprefix("-- ") for name in unique)])


def as_change(piece: Piece) -> e.Change:
    """Return the piece as the log names it."""
    return e.Change(piece.attempt.number, piece.base, piece.work, piece.before, piece.after)


def as_undoing(pieces: Sequence[Piece]) -> list[e.Change]:
    """Return the changes that take these pieces out again."""
    return [
        e.Change(piece.attempt.number, base=piece.after, work=piece.before, before=piece.after, after=piece.before)
        for piece in reversed(pieces)
    ]


def require_one_result(session: Session) -> None:
    """Refuse a session that has no result from which tasks could be chosen."""
    if session.settings.pr_each:
        raise BadInput(
            f"Session {session.id} ran with --pr-each, so it has no result to choose from. "
            "Each task has a pull request of its own: merge or close that."
        )


def named_pieces(session: Session, pieces: Sequence[Piece], names: Sequence[str]) -> list[Piece]:
    """Return the pieces of the named tasks, in the order in which they landed. Raise if one of them has none."""
    with_work = {piece.task for piece in pieces}
    wanted: set[Task] = set()
    for task in [session.task(name) for name in names]:
        if with_work.isdisjoint(task.family()):
            raise RametError(f'Nothing was changed: "{task.id}" {_why_not_in_result(session, task)}')
        wanted.update(task.family())
    return [piece for piece in pieces if piece.task in wanted]


def require_needs(session: Session, chosen: Sequence[Piece], left_out: Sequence[Piece], verb: str) -> None:
    """Raise if a chosen task needs one that is left out."""
    tasks = list(dict.fromkeys(piece.task for piece in chosen))
    absent = {piece.task.id for piece in left_out} - {task.id for task in tasks}
    missing = {task: needs_among(session, task, absent) for task in tasks}
    reasons = [f'"{task.id}" needs {quoted(needs)}' for task, needs in missing.items() if needs]
    if reasons:
        names = [task.id for needs in missing.values() for task in needs] + shortest_names(tasks)
        raise RametError(
            f"Nothing was changed: {listing(reasons)}, which you left out. "
            f"With that work: {command(session, verb, names)}"
        )


def tasks_to_drop(session: Session, pieces: Sequence[Piece], names: Sequence[str]) -> list[Task]:
    """Return the tasks that a drop discards, which are none if it was done before. Raise if it cannot be done."""
    require_one_result(session)
    named = [task for task in map(session.task, names) if not task.dropped]
    named_pieces(session, pieces, [task.id for task in named])
    family = list(dict.fromkeys(member for task in named for member in task.family()))
    for task in family:
        _require_at_rest(session, pieces, task)
    tasks = [task for task in family if task in named or task.last_landed]
    _require_no_dependants(session, pieces, tasks, names)
    return tasks


def shortest_names(tasks: Sequence[Task]) -> list[str]:
    """Return the ids of the tasks, without those for which a parent's id stands."""
    covered = {member for task in tasks for member in task.family()[1:]}
    return [task.id for task in dict.fromkeys(tasks) if task not in covered]


def quoted(tasks: Iterable[Task]) -> str:
    """Return a list of the tasks' ids for a sentence."""
    return listing([f'"{task.id}"' for task in dict.fromkeys(tasks)])


def _why_not_in_result(session: Session, task: Task) -> str:
    if task.dropped:
        return f"was dropped from the result. Its work is still saved: {command(session, 'branch', [task.id])}"
    if task.spec.read_only:
        return "is read-only, so it has no work in the result. Leave its id out."
    if task.last_landed and task.parent and task.last_landed.line != e.ROOT:
        return _only_with_parent(task.parent)
    if task.state in (State.UNCHANGED, State.MERGED):
        return "changed nothing, so it has no work in the result. Leave its id out."
    if task.state is State.REVIEW:
        return "is held for review, so it is not in the result. `ramet merge` lands it, and `ramet discard` ends it."
    if task.state in FINAL:
        return f"did not land ({task.state}), so it is not in the result. Leave its id out."
    return f"is {task.state}, so it is not in the result yet. Wait for it, or stop it with `ramet cancel`."


def _only_with_parent(parent: Task) -> str:
    if parent.ending:
        return f'has only reached its parent, "{parent.id}", and that work did not land. It is not in the result.'
    return f'has only reached its parent, "{parent.id}", so it is not in the result yet. Wait until that has landed.'


def _require_at_rest(session: Session, pieces: Sequence[Piece], task: Task) -> None:
    """Refuse to drop a task that is no task of Ramet's, or of which more work is on its way."""
    if task.added.sync:
        raise BadInput(f'"{task.id}" holds your own commits. Undo them with `git revert`, and then run `ramet sync`.')
    if task.state not in FINAL:
        raise RametError(
            f'Nothing was changed: "{task.id}" has further work under way ({task.state}). '
            f"Wait for it, or stop it first: {command(session, 'cancel', [task.id])}"
        )
    last = task.last_landed
    is_on_its_way = last and not any(piece.attempt is last for piece in pieces) and last.line != e.ROOT
    if is_on_its_way and task.parent and task.parent.state not in FINAL:
        raise RametError(f'Nothing was changed: the latest work of "{task.id}" {_only_with_parent(task.parent)}')


def _require_no_dependants(session: Session, pieces: Sequence[Piece], tasks: list[Task], names: Sequence[str]) -> None:
    going = {task.id for task in tasks}
    with_work = {piece.task for piece in pieces}
    landed = []
    coming = []
    reasons = []
    for task in session.tasks.values():
        needs = [] if task.id in going else needs_among(session, task, going)
        if not needs:
            continue
        if task.state not in FINAL:
            coming.append(task)
        elif not with_work.isdisjoint(task.family()):
            landed.append(task)
        else:
            continue
        reasons.append(f'"{task.id}" needs {quoted(needs)}')
    if not reasons:
        return
    steps = [command(session, "cancel", shortest_names(coming))] if coming else []
    also = [task for task in landed + coming if not with_work.isdisjoint(task.family())]
    steps.append(command(session, "drop", [*names, *shortest_names(also)]))
    raise RametError(f"Nothing was changed: {listing(reasons)}. To give that work up too: {', then '.join(steps)}")


def needs_among(session: Session, task: Task, others: Collection[str]) -> list[Task]:
    """Return the tasks with these ids that the task or one of its parents needs, be it through further tasks."""
    to_visit = [task]
    while parent := to_visit[-1].parent:
        to_visit.append(parent)
    needed: dict[Task, None] = {}
    while to_visit:
        for name in to_visit.pop().spec.needs:
            need = session.tasks[name]
            if need not in needed:
                needed[need] = None
                to_visit.append(need)
    return [member for need in needed for member in need.family() if member.id in others]
