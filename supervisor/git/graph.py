"""A part of the history, read once, so that questions about it need no further git process."""

from collections.abc import Collection
from functools import lru_cache

from ramet.supervisor.git.command import Git


class CommitGraph:
    """The commits that `tips` hold and `excluded` do not. `parents` lists each commit after its own parents."""

    def __init__(self, git: Git, tips: Collection[str], excluded: Collection[str]) -> None:
        revisions = [*tips, *(f"^{commit}" for commit in excluded)]
        listed = "".join(f"{revision}\n" for revision in revisions).encode()
        options = ("--topo-order", "--reverse", "--no-commit-header", "--format=%H %T %P")
        self.parents: dict[str, list[str]] = {}
        self.trees: dict[str, str] = {}
        for row in git("rev-list", *options, "--stdin", stdin=listed).text.splitlines():
            commit, tree, *parents = row.split()
            self.parents[commit] = parents
            self.trees[commit] = tree
        self._history = lru_cache(16)(self._walk)

    def __contains__(self, commit: str) -> bool:
        return commit in self.parents

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Return whether `newer` holds `older`. Of the excluded history, only the commits at its edge are known."""
        return older == newer or older in self._history(newer)

    def _walk(self, tip: str) -> set[str]:
        reached = {tip}
        waiting = [tip]
        while waiting:
            for parent in self.parents.get(waiting.pop(), ()):
                if parent not in reached:
                    reached.add(parent)
                    waiting.append(parent)
        return reached


def independent(git: Git, commits: Collection[str]) -> list[str]:
    """Return, in their order, those of the commits that no other of them holds."""
    distinct = list(dict.fromkeys(commits))
    if len(distinct) < 2:
        return distinct
    tips = git("merge-base", "--independent", *distinct).text.split()
    return [commit for commit in distinct if commit in tips]
