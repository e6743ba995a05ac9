"""Making commits again with other files, parents or messages. They keep their authors. No ref moves."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.git.authoring import Authorship, Committer, authorship_of
from ramet.supervisor.git.graph import CommitGraph
from ramet.supervisor.git.repository import Repository


class Commit(Struct, frozen=True, kw_only=True):
    """A commit as git has it."""

    id: str
    tree: str
    parents: list[str]
    authorship: Authorship

    @property
    def message(self) -> str:
        return self.authorship.message


def commits_beyond(repo: Repository, tip: str, others: Collection[str]) -> list[Commit]:
    """Return the commits that `tip` holds and the `others` do not, parents first. Git may have pruned some `others`."""
    listed = "".join(f"{commit}\n" for commit in others).encode()
    present = repo.git("rev-list", "--no-walk", "--ignore-missing", "--stdin", stdin=listed).text.split()
    graph = CommitGraph(repo.git, [tip], present)
    authorships = authorship_of(repo, list(graph.parents))
    return [
        Commit(id=commit, tree=graph.trees[commit], parents=parents, authorship=authorships[commit])
        for commit, parents in graph.parents.items()
    ]


def make_again(repo: Repository, old: Commit, *, tree: str, parents: Sequence[str], message: str) -> str:
    """Return a commit that takes the place of `old`. That is its parent, if it no longer changes anything."""
    if (tree, list(parents), message) == (old.tree, old.parents, old.message):
        return old.id
    was_empty = len(old.parents) == 1 and repo.tree(old.parents[0]) == old.tree
    if len(parents) == 1 and repo.tree(parents[0]) == tree and not was_empty:
        return parents[0]
    return Committer(repo, signoff=False, sign=False).commit(tree, parents, replace(old.authorship, message=message))
