"""How far the root line can be taken back, so that its work is judged again. The functions here block.

The line never goes back past a commit that the user has applied, pushed or built on. Their history holds that work
whatever the line does, and a result without it could no longer be applied or pushed.
"""

from collections.abc import Collection, Iterable

from msgspec import Struct

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.merge.apply import applied_ref


class Rewind(Struct, frozen=True):
    """The commit to which the root line goes back, and what that does to the attempts that have landed on it."""

    tip: str
    taken_back: list[Attempt]  # in the order in which they landed
    kept: list[Attempt]


def plan_rewind(repo: Repository, session: Session, staying: Collection[Task]) -> Rewind:
    """Return the furthest rewind that harms nothing of the user's, and leaves the work of `staying` on the line."""
    root = session.lines[e.ROOT]
    on_the_line = history(repo, session, root.tip)
    handed_over = _handed_over(repo, session)
    tip = session.start.base
    landed: list[Attempt] = []
    for move in root.moves:
        if move.new not in on_the_line:
            continue  # an earlier rewind has undone it
        attempts = [session.attempts[number] for number in move.attempts]
        landed += [attempt for attempt in attempts if attempt.counts_as_landed]
        must_stay = any(attempt.task in staying or attempt.task.added.from_branch for attempt in attempts)
        if must_stay or move.new in handed_over:
            tip = move.new
    # What the user has synced may be what makes the check pass, so the work is judged on top of it.
    if repo.is_ancestor(tip, session.foundation):
        tip = session.foundation
    tip = _past_lasting_drops(repo, session, tip, on_the_line)

    remaining = history(repo, session, tip)
    in_order = dict.fromkeys([*landed, *_landed_on_root(session)])
    taken_back = [attempt for attempt in in_order if (attempt.task.added.sync or attempt.tip) not in remaining]
    kept = [attempt for attempt in in_order if attempt.tip in remaining and not attempt.task.added.sync]
    return Rewind(tip, taken_back, kept)


def _past_lasting_drops(repo: Repository, session: Session, tip: str, on_the_line: Collection[str]) -> str:
    """Return `tip`, or the last drop after it whose work would come back: with that commit, or with other work."""
    drops = [drop for drop in session.drops if drop.move.new in on_the_line]
    if not drops:
        return tip
    wanted = [task for task in session.tasks.values() if task.last_landed or not task.ok]
    others = [attempt.tip for task in wanted for attempt in task.latest.values() if not attempt.lost]
    for drop in drops:
        held = history(repo, session, tip, *others)
        if any(attempt.tip in held for attempt in drop.attempts) and not repo.is_ancestor(drop.move.new, tip):
            tip = drop.move.new
    return tip


def taken_out_of(repo: Repository, session: Session, parent: Attempt) -> list[Task]:
    """Return the tasks whose work a rewind has taken out of the parent's files, but which its own line still holds."""
    line = session.lines.get(parent.own_line)
    merged = [attempt for attempt in session.attempts.values() if attempt.state is State.MERGED]
    taken_back = [attempt for attempt in merged if not attempt.landed and attempt.task is not parent.task]
    if line is None or not taken_back:
        return []
    only_on_the_line = history(repo, session, line.tip) - history(repo, session, parent.start)
    return list(dict.fromkeys(attempt.task for attempt in taken_back if attempt.tip in only_on_the_line))


def history(repo: Repository, session: Session, *commits: str) -> set[str]:
    """Return the commits that these hold beyond the session's base."""
    revisions = "".join(f"{revision}\n" for revision in (*commits, f"^{session.start.base}"))
    return set(repo.git("rev-list", "--stdin", stdin=revisions.encode()).text.split())


def _landed_on_root(session: Session) -> Iterable[Attempt]:
    """Return all that the root line holds. After a rewind to a synced commit, no move names that sync any more."""
    return (attempt for attempt in session.attempts.values() if attempt.counts_as_landed and attempt.line == e.ROOT)


def _handed_over(repo: Repository, session: Session) -> set[str]:
    """Return the commits that the user holds, be it as they are or through a delivery."""
    held = history(repo, session, *_users_commits(repo, session))
    deliveries = [made for made in session.deliveries if made.commit in held]
    held.update(made.root for made in deliveries)
    # A sync that is judged again needs the line to hold the deliveries on which its commit is built.
    for made in deliveries:
        moves = (move for move in session.lines[e.ROOT].moves if not move.attempts and move.new != move.old)
        if joined := next((move.new for move in moves if repo.is_ancestor(made.commit, move.new)), None):
            held.add(joined)
    return held


def _users_commits(repo: Repository, session: Session) -> list[str]:
    """Return the commits through which the user may hold a part of the result."""
    branch = session.start.branch
    names = ["HEAD", applied_ref(session)]
    if session.checkout:
        names.append(f"refs/heads/{session.checkout}")
    commits = [repo.resolve(name) for name in names]
    commits += repo.refs(f"refs/remotes/*/{branch}").values()
    commits += [attempt.task.added.sync for attempt in _landed_on_root(session)]
    branch_tip = repo.resolve(f"refs/heads/{branch}")
    if branch_tip != session.branch_commit:
        commits.append(branch_tip)
    return [commit for commit in commits if commit]
