"""Making commits again with other files, parents or messages. They keep their authors. No ref moves."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ramet.supervisor.git.repository import Repository

_FORMAT = "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B%x00"
_FIELDS = 7


@dataclass(frozen=True, kw_only=True)
class Commit:
    """A commit as git has it."""

    id: str
    tree: str
    parents: tuple[str, ...]
    author_name: str
    author_email: str
    author_date: str
    message: str


def commits_beyond(repo: Repository, tip: str, others: Collection[str]) -> list[Commit]:
    """Return the commits that `tip` holds and the `others` do not. Each comes after its parents."""
    revisions = "".join(f"{revision}\n" for revision in (tip, *(f"^{other}" for other in others))).encode()
    order = ("--topo-order", "--reverse")
    form = ("--no-commit-header", "--encoding=UTF-8", "--date=raw", _FORMAT)
    fields = repo.git("rev-list", *order, *form, "--ignore-missing", "--stdin", stdin=revisions).fields
    commits = []
    for first in range(0, len(fields), _FIELDS):
        commit, tree, parents, name, email, date, message = fields[first : first + _FIELDS]
        commits.append(
            Commit(
                id=commit.strip(),
                tree=tree,
                parents=tuple(parents.split()),
                author_name=name,
                author_email=email,
                author_date=date,
                message=message,
            )
        )
    return commits


def make_again(repo: Repository, old: Commit, *, tree: str, parents: Sequence[str], message: str) -> str:
    """Return a commit that takes the place of `old`. That is its parent, if it no longer changes anything."""
    if (tree, tuple(parents), message) == (old.tree, old.parents, old.message):
        return old.id
    was_empty = len(old.parents) == 1 and repo.tree(old.parents[0]) == old.tree
    if len(parents) == 1 and repo.tree(parents[0]) == tree and not was_empty:
        return parents[0]
    env = {
        "GIT_AUTHOR_NAME": old.author_name or repo.identity.name,
        "GIT_AUTHOR_EMAIL": old.author_email,
        "GIT_AUTHOR_DATE": f"@{old.author_date}" if old.author_date else "",
        "GIT_COMMITTER_NAME": repo.identity.name,
        "GIT_COMMITTER_EMAIL": repo.identity.email,
    }
    options = [word for parent in parents for word in ("-p", parent)]
    command = ("-c", "i18n.commitEncoding=UTF-8", "commit-tree", "--no-gpg-sign", *options, tree)
    return repo.git(*command, stdin=os.fsencode(message), env=env).text
