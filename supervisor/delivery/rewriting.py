"""Writing the session's commits again with the same trees and the same merges. The functions here block.

That is needed to sign them, and to put them on an earlier delivery in place of the commits for which that stands.
"""

from ramet.supervisor.delivery.changes import users_commits
from ramet.supervisor.delivery.contents import Contents
from ramet.supervisor.delivery.received import Received
from ramet.supervisor.git.authoring import Authorship, Committer, authorship_of
from ramet.supervisor.git.graph import CommitGraph
from ramet.supervisor.git.repository import NO_IDENTITY, Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.merge.deliveries import is_delivery


class Rewriter:
    """Rewrites those commits of `contents` that the receiver lacks."""

    def __init__(self, repo: Repository, session: Session, contents: Contents, received: Received) -> None:
        self._repo = repo
        self._session = session
        self._contents = contents
        self._received = received
        dropped = [piece.key for revert in contents.reverts for piece in revert.pieces]
        delivered = [key for key in (*contents.keys, *dropped) if key in received.commits]
        self._graph = CommitGraph(repo.git, [contents.commit], [*received.bases, *delivered])
        self._parents, outside = self._needed()
        self._in_place_of = self._stand_ins(outside)

    @property
    def is_possible(self) -> bool:
        """Whether the commits can be put on all that the receiver has. After a delivery of a part they may not."""
        if self._in_place_of is None:
            return False
        reached = set(self._in_place_of.values())
        return all(any(self._repo.is_ancestor(base, commit) for commit in reached) for base in self._received.bases)

    def rewrite(self, committer: Committer) -> str:
        """Write the commits, and return the last. A commit of the user's is written again only for new parents."""
        assert self._in_place_of is not None
        written = dict(self._in_place_of)
        users = self._users_commits()
        authorships = authorship_of(self._repo, list(self._parents))
        for commit, old_parents in self._parents.items():
            parents = list(dict.fromkeys(written[parent] for parent in old_parents))
            is_users = commit in users
            if parents == self._graph.parents[commit] and (is_users or not committer.adds_anything):
                written[commit] = commit
            elif self._merges_nothing(commit, parents):
                written[commit] = parents[0]
            else:
                authorship = _in_the_users_name(authorships[commit])
                written[commit] = committer.commit(self._graph.trees[commit], parents, authorship, is_users=is_users)
        return written[self._contents.commit]

    def _needed(self) -> tuple[dict[str, list[str]], set[str]]:
        """Return the parents of each commit that is to be written, and the other commits on which those are built."""
        wanted = {self._contents.commit}
        needed = {}
        for commit, parents in reversed(self._graph.parents.items()):
            if commit in wanted:
                needed[commit] = parents[:1] if self._joins_deliveries(commit) else parents
                wanted.update(needed[commit])
        return dict(reversed(needed.items())), wanted - needed.keys()

    def _joins_deliveries(self, commit: str) -> bool:
        """Return whether the commit only tells the root line of deliveries, as one does before a sync."""
        parents = self._graph.parents[commit]
        if len(parents) < 2 or not all(is_delivery(self._session, parent) for parent in parents[1:]):
            return False
        return self._repo.tree(parents[0]) == self._graph.trees[commit]

    def _stand_ins(self, outside: set[str]) -> dict[str, str] | None:
        """Return the receiver's commit for each of these: itself, or one with its tree. Return None if one has none."""
        bases = self._received.bases
        lacking = CommitGraph(self._repo.git, outside, bases)
        held = CommitGraph(self._repo.git, bases, [self._session.start.base])
        by_tree = {tree: commit for commit, tree in held.trees.items()}
        stand_ins = {}
        for commit in outside:
            stand_in = by_tree.get(lacking.trees[commit]) if commit in lacking else commit
            if stand_in is None:
                return None
            stand_ins[commit] = stand_in
        return stand_ins

    def _merges_nothing(self, commit: str, parents: list[str]) -> bool:
        """Return whether a merge adds nothing to the first of its new parents, which holds the others."""
        if len(self._graph.parents[commit]) < 2 or not self._session.deliveries:
            return False
        if self._repo.tree(parents[0]) != self._graph.trees[commit]:
            return False
        return all(self._repo.is_ancestor(parent, parents[0]) for parent in parents[1:])

    def _users_commits(self) -> set[str]:
        syncs = [piece for piece in self._contents.pieces if piece.task.added.sync]
        return {commit for sync in syncs for commit in users_commits(self._repo, sync, self._received.bases).parents}


def _in_the_users_name(authorship: Authorship) -> Authorship:
    """Return the authorship without the name that Ramet commits under while the user has none."""
    if authorship.author == NO_IDENTITY:
        return Authorship(message=authorship.message, date=authorship.date)
    return authorship
