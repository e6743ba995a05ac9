"""Saving the work of a child that has rewritten history, as with `git commit --amend` or `git rebase`.

A child may rewrite its task's own commits. It may not rewrite those that are settled, since others build on them.
"""

from ramet.worker.git import Git


def may_replace(git: Git, old: str, settled: list[str] | None) -> bool:
    """Return whether HEAD has every settled commit that `old` has. Without a list, all commits count as settled."""
    if settled is None or not git.head():
        return holds(git, "HEAD", old)
    dropped = git.text("rev-list", old, "^HEAD", "--").split()
    return set(settled).isdisjoint(dropped)


def holds(git: Git, revision: str, commit: str) -> bool:
    return git.run("merge-base", "--is-ancestor", commit, revision).code == 0


def replay_on(git: Git, base: str, tree: str) -> str:
    """Return `base`, with the new messages of a child that has rewritten settled commits on commits above it.

    If the child has amended `base` itself, each of its commits is made again. Otherwise their files could take back
    the work of others, so only the last message is kept, on a commit of `tree`.
    """
    new_commits = git.text("rev-list", "--first-parent", "--reverse", "HEAD", f"^{base}", "--").split()
    made_here = _made_here(git)
    if not new_commits or not made_here.issuperset(new_commits):
        return base
    if git.text("rev-parse", f"{new_commits[0]}^@") == git.text("rev-parse", f"{base}^@"):
        trees = {commit: f"{commit}^{{tree}}" for commit in new_commits}
    else:
        trees = {new_commits[-1]: tree}
    old_messages = _messages(git, base, "^HEAD")
    tip = base
    for commit, its_tree in trees.items():
        message = _messages(git, "--max-count=1", commit)[0]
        if message not in old_messages:
            tip = git.text("commit-tree", "--no-gpg-sign", "-p", tip, its_tree, stdin=message)
    return tip


def _made_here(git: Git) -> set[str]:
    """Return the commits that HEAD has named, apart from those that it was only moved to."""
    rows = git.run("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--").out.splitlines()
    entries = [row.decode(errors="replace").partition(" ") for row in rows]
    return {commit for commit, _, action in entries if not action.startswith(("checkout:", "reset:"))}


def _messages(git: Git, *revisions: str) -> list[bytes]:
    listing = git.run("rev-list", "--no-commit-header", "--format=%B%x00", *revisions, "--").out
    return [message.strip() + b"\n" for message in listing.split(b"\0")]
