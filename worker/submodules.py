"""Submodules: filled from the user's own objects, and checked for writes that a commit of the parent cannot hold."""

import os
from typing import NamedTuple

from ramet.worker.git import GITLINK, Git, GitError


class _Module(NamedTuple):
    git: Git
    borrowed: list[str]


class Submodules:
    def __init__(self, top: Git, listed: list[list[str]]) -> None:
        self._top = top
        self._known = {
            path: _Module(Git(top.processes, f"{top.folder}/{name}", f"{top.folder}/{name}/index", path), borrowed)
            for path, name, *borrowed in listed
        }

    def fill(self, parent: Git | None = None) -> None:
        """Bring each to the commit that its parent's index names. One whose commit is not at hand stays as it is."""
        for path, commit in self._links(parent or self._top):
            git = self._known[path].git
            if git.run("cat-file", "-e", commit).code == 0:
                git.text("read-tree", "--reset", "-u", commit)
                git.text("update-ref", "--no-deref", "HEAD", commit)
                with open(f"{path}/.git", "wb") as link:
                    link.write(os.fsencode(f"gitdir: {git.folder}\n"))
                self.fill(git)

    def untouched(self, path: str) -> bool:
        """Whether it holds a commit that the user has, and nothing else. That need not be the one it began at."""
        if path not in self._known or not os.path.isfile(f"{path}/.git"):
            return False
        git, borrowed = self._known[path]
        # Its files can be saved as plain ones, but these would go with the worktree.
        head = git.text("rev-parse", "HEAD")
        if _any_new(git, borrowed, set(git.text("for-each-ref", "--format=%(objectname)").split()) - {head}):
            raise GitError(f"the submodule {path} has a stash or a branch of its own, which cannot be saved")
        changed = git.text("--no-optional-locks", "status", "--porcelain", "--ignore-submodules=dirty")
        inner = (link for link, _ in self._links(git) if os.path.isdir(link) and os.listdir(link))
        return not changed and not _any_new(git, borrowed, {head}) and all(map(self.untouched, inner))

    def _links(self, parent: Git) -> list[tuple[str, str]]:
        prefix = "" if parent.tree == "." else f"{parent.tree}/"
        inside = [f":(literal){path.removeprefix(prefix)}" for path in self._known if path.startswith(prefix)]
        rows = (
            (row.split("\t", 1) for row in parent.paths("ls-files", "-z", "-t", "--stage", "--", *inside))
            if inside
            else ()
        )
        return [
            (prefix + path, info.split()[2])
            for info, path in rows
            if info.startswith(f"H {GITLINK}") and prefix + path in self._known
        ]


def _any_new(git: Git, borrowed: list[str], objects: set[str]) -> bool:
    listed = "".join(f"{name}\n" for name in objects).encode()
    env = {"GIT_OBJECT_DIRECTORY": borrowed[0], "GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(borrowed[1:])}
    return b" missing" in git.run("cat-file", "--batch-check", stdin=listed, env=env).out
