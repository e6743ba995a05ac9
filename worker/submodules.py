"""Submodules: filled from the user's own objects, and checked for writes that a commit of the parent cannot hold."""

import os

from ramet.ipc.lean import NamedTuple, suppress
from ramet.worker.git import GITLINK, Git, GitError
from ramet.worker.excluded import ignore

_BY_SETUP = "ramet-setup.patch"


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

    def withhold_changes(self) -> None:
        """What they hold now is no work of the child's."""
        for path, (git, _) in self._known.items():
            if os.path.isfile(f"{path}/.git"):
                ignore(git, git.paths("ls-files", "-z", "--others", "--exclude-standard"))
                with open(f"{git.folder}/{_BY_SETUP}", "wb") as record:
                    record.write(_edits(git))

    def find(self, path: str) -> _Module | None:
        """The one that is at `path` now, wherever it began."""
        with suppress(OSError), open(f"{path}/.git", "rb") as link:
            folder = os.path.realpath(os.path.join(path, os.fsdecode(link.read(8192)).removeprefix("gitdir: ").strip()))
            for git, borrowed in self._known.values():
                if os.path.realpath(git.folder) == folder:
                    return _Module(git._replace(tree=path), borrowed)
        return None

    def untouched(self, path: str) -> bool:
        """Whether it holds a commit that the user has, and nothing else. That need not be the one it began at."""
        if not (found := self.find(path)):
            return False
        git, borrowed = found
        head = git.text("rev-parse", "HEAD")
        tips = git.text("for-each-ref", "--format=%(objectname)").split() + git.text("rev-list", "-g", "HEAD").split()
        # Its files can be saved as plain ones, but these would go with the worktree.
        if _any_new(git, borrowed, set(tips) - {head}):
            raise GitError(f"the submodule {path} has a stash or commits of its own, which cannot be saved")
        by_setup = b""
        with suppress(FileNotFoundError), open(f"{git.folder}/{_BY_SETUP}", "rb") as record:
            by_setup = record.read()
        changed = _edits(git) != by_setup or git.text("ls-files", "--others", "--exclude-standard")
        links = (row.split("\t", 1) for row in git.paths("ls-files", "-z", "--stage") if row.startswith(GITLINK))
        inner = (link for _, name in links if os.path.isdir(link := f"{path}/{name}") and os.listdir(link))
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


def _edits(git: Git) -> bytes:
    return git.run("diff-index", "--patch", "--full-index", "--ignore-submodules=dirty", "HEAD").out


def _any_new(git: Git, borrowed: list[str], objects: set[str]) -> bool:
    listed = "".join(f"{name}\n" for name in objects).encode()
    env = {"GIT_OBJECT_DIRECTORY": borrowed[0], "GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(borrowed[1:])}
    return b" missing" in git.run("cat-file", "--batch-check", stdin=listed, env=env).out
