"""Giving checked contents the history that the user has asked for. The functions here block, and move no ref."""

from collections.abc import Sequence
from dataclasses import replace

from ramet.supervisor.delivery.changes import Change, changes_of, changes_of_revert
from ramet.supervisor.delivery.contents import Contents
from ramet.supervisor.delivery.pieces import Piece
from ramet.supervisor.delivery.received import Received, received_by
from ramet.supervisor.delivery.reverts import revert_message
from ramet.supervisor.delivery.rewriting import Rewriter
from ramet.supervisor.delivery.shape import Shape
from ramet.supervisor.delivery.straightening import Step, Straightener
from ramet.supervisor.errors import RametError
from ramet.supervisor.git.authoring import Authorship, Committer, authorship_of
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.commit_messages import delivered_message, merge_message


def reshape(
    repo: Repository, session: Session, contents: Contents, shape: Shape, received: Received | None = None
) -> Contents:
    """Return the contents with a commit of the same tree in this shape, built on what has been `received`.

    By default that is `contents.onto`. Signing may ask for a passphrase, so call this in the user's own process.
    """
    received = received or received_by(repo, session, None, contents.onto)
    if shape == Shape() and contents.has_history and contents.pieces and not session.deliveries:
        return contents
    commit = _Shaper(repo, session, contents, shape, received).write()
    if repo.tree(commit) != repo.tree(contents.commit):
        raise RametError(
            f'Nothing was changed: with history = "{shape.history}" the files would differ from those that were '
            "checked. That is a fault in Ramet. Try another --history."
        )
    return replace(contents, commit=commit)


class _Shaper:
    """Writes the commits of one delivery."""

    def __init__(
        self, repo: Repository, session: Session, contents: Contents, shape: Shape, received: Received
    ) -> None:
        self._repo = repo
        self._session = session
        self._contents = contents
        self._history = shape.history
        self._received = received
        self._committer = Committer(repo, signoff=shape.signoff, sign=shape.sign)
        self._pieces = [piece for piece in contents.pieces if not received.has(piece)]
        self._reverts = [needed for revert in contents.reverts if (needed := received.still_needs(revert))]

    def write(self) -> str:
        repo = self._repo
        checked = self._contents.commit
        bases = self._received.bases
        is_same = len(bases) == 1 and repo.tree(bases[0]) == repo.tree(checked)
        if is_same and not self._pieces and not self._reverts:
            return bases[0]
        if self._history == "merge" and self._contents.has_history:
            rewriter = Rewriter(repo, self._session, self._contents, self._received)
            if rewriter.is_possible:
                return rewriter.rewrite(self._committer)
        if is_same:
            return bases[0]
        straightener = Straightener(repo, self._session.settings, self._changes(), checked)
        onto = bases[0]
        if len(bases) > 1:
            message = f"Merge commit '{bases[-1][:12]}'\n\nRamet-Session: {self._session.id}\n"
            onto = self._committer.commit(straightener.tree_without_changes(), bases, Authorship(message=message))
        if self._history == "single":
            return self._write_one(onto)
        for step, tree in straightener.steps(onto, self._last_landed()):
            onto = self._write_step(onto, step, tree)
        return onto

    def _changes(self) -> list[Change]:
        undoing = [change for revert in self._reverts for change in changes_of_revert(revert)]
        doing = [change for piece in self._pieces for change in changes_of(self._repo, piece, self._received.bases)]
        return undoing + doing

    def _last_landed(self) -> Attempt:
        pieces = self._contents.pieces or self._contents.reverts[-1].pieces
        return pieces[-1].attempt

    def _write_one(self, onto: str) -> str:
        tree = self._repo.tree(self._contents.commit)
        if tree == self._repo.tree(onto):
            return onto
        work = [piece.attempt for piece in self._pieces if not piece.task.added.sync]
        reverted = [piece for revert in self._reverts for piece in revert.pieces]
        also = []
        if reverted and not work:
            message = self._reverting(reverted).message
        else:
            message = self._described(work or [self._last_landed()]).message
        if reverted and work:
            also.append(self._reverting(reverted))
        if reverted or work:
            also += self._users_own_commits()
        if also:
            text, _, trailers = message.rpartition("\n\n")
            subjects = "\n".join(authorship.message.partition("\n")[0] for authorship in also)
            message = f"{text}\n\nAlso:\n{subjects}\n\n{trailers}"
        return self._committer.commit(tree, [onto], Authorship(message=message))

    def _users_own_commits(self) -> list[Authorship]:
        commits = [change.new for change in self._changes() if change.is_users]
        return list(authorship_of(self._repo, commits).values())

    def _write_step(self, onto: str, step: Step, tree: str) -> str:
        if step.users_commit:
            authorship = authorship_of(self._repo, [step.users_commit])[step.users_commit]
            return self._committer.commit(tree, [onto], authorship, is_users=True)
        if step.revert:
            return self._committer.commit(tree, [onto], self._reverting(step.revert.pieces))
        commit = self._committer.commit(tree, [onto], self._described(step.attempts))
        if self._history == "tasks":
            return commit
        message = merge_message(self._repo, self._session, step.attempts[0])
        return self._committer.commit(tree, [onto, commit], Authorship(message=message))

    def _reverting(self, pieces: Sequence[Piece]) -> Authorship:
        return Authorship(message=revert_message(self._repo, self._session, pieces))

    def _described(self, attempts: Sequence[Attempt]) -> Authorship:
        return Authorship(message=delivered_message(self._repo, self._session, list(dict.fromkeys(attempts))))
