"""Submodules: filled from the user's own objects, and checked for writes that a commit of the parent cannot hold."""

import os

from ramet.ipc.lean import NamedTuple, suppress
from ramet.worker.excluded import ignore
from ramet.worker.files import open_regular, read_lines, read_regular, walk
from ramet.worker.git import GITLINK, Git, GitError

_SETUP_PATCH = "ramet-setup.patch"
_FILLED = "ramet-filled"  # a line for each commit that was checked out, with its tree


class _Submodule(NamedTuple):
    git: Git
    borrowed: list[str]  # the user's object stores


class Submodules:
    """The submodules that the user has checked out, each with a private git directory."""

    def __init__(self, top: Git, listed: list[list[str]]) -> None:
        self._top = top
        self._known: dict[str, _Submodule] = {}
        for path, name, *borrowed in listed:
            folder = f"{top.folder}/{name}"
            git = top._replace(folder=folder, index_file=f"{folder}/index", tree=path)
            self._known[path] = _Submodule(git, borrowed)

    def fill(self, parent: Git | None = None) -> None:
        """Bring each to the commit that its parent's index names. One whose commit is not at hand stays as it is."""
        for path, commit in self._checked_out_links(parent or self._top):
            git = self._known[path].git
            tree = git.run("rev-parse", "--verify", "--quiet", f"{commit}^{{tree}}")
            if tree.code == 0:
                with open(f"{git.folder}/{_FILLED}", "ab") as record:
                    record.write(commit.encode() + b" " + tree.out)
                git.text("read-tree", "--reset", "-u", commit)
                git.text("update-ref", "--no-deref", "HEAD", commit)
                with open(f"{path}/.git", "wb") as link:
                    link.write(os.fsencode(f"gitdir: {git.folder}\n"))
                self.fill(git)

    def filled(self) -> list[Git]:
        """Return git on each one that has its files."""
        return [git for path, (git, _) in self._known.items() if os.path.isfile(f"{path}/.git")]

    def exclude_changes(self) -> None:
        """Note what they hold at this point, which is no work of the child's."""
        for path, (git, _) in self._known.items():
            if os.path.isfile(f"{path}/.git"):
                ignore(git, git.paths("ls-files", "-z", "--others", "--exclude-standard"))
                with open(f"{git.folder}/{_SETUP_PATCH}", "wb") as record:
                    record.write(_edits(git))

    def find(self, path: str) -> _Submodule | None:
        """Return the submodule that is at `path`, wherever it began."""
        with suppress(OSError), open_regular(f"{path}/.git") as link:
            named = os.fsdecode(link.read(8192)).removeprefix("gitdir: ").strip()
            folder = os.path.realpath(os.path.join(path, named))
            for git, borrowed in self._known.values():
                if os.path.realpath(git.folder) == folder:
                    return _Submodule(git._replace(tree=path), borrowed)
        return None

    def untouched(self, path: str) -> bool:
        """Return whether it holds a commit that the user has, and nothing else. That need not be its first one."""
        found = self.find(path)
        if not found:
            return False
        git, borrowed = found
        head = git.run("rev-parse", "--verify", "--quiet", "HEAD^{commit}").out.decode().strip()
        if not head:
            return _is_as_filled(git) and all(self.untouched(inner) for inner in _filled_submodules(git))
        tips = git.text("for-each-ref", "--format=%(objectname)").split() + git.text("rev-list", "-g", "HEAD").split()
        # Its files can be saved as plain ones, but these would go with the worktree.
        if _any_unknown(git, borrowed, set(tips) - {head}):
            raise GitError(f"the submodule {path} has a stash or commits of its own, which cannot be saved")
        by_setup = b""
        with suppress(FileNotFoundError):
            by_setup = read_regular(f"{git.folder}/{_SETUP_PATCH}")
        if _edits(git) != by_setup or git.text("ls-files", "--others", "--exclude-standard"):
            return False
        if _any_unknown(git, borrowed, {head}):
            return False
        return all(self.untouched(inner) for inner in _filled_submodules(git))

    def _checked_out_links(self, parent: Git) -> list[tuple[str, str]]:
        """Return the path and commit of each known submodule in the index of `parent`."""
        prefix = "" if parent.tree == "." else f"{parent.tree}/"
        inside = [f":(literal){path.removeprefix(prefix)}" for path in self._known if path.startswith(prefix)]
        if not inside:
            return []
        links = []
        for row in parent.paths("ls-files", "-z", "-t", "--stage", "--", *inside):
            info, name = row.split("\t", 1)
            tag, mode, commit, _ = info.split()
            if tag == "H" and mode == GITLINK and prefix + name in self._known:
                links.append((prefix + name, commit))
        return links


def _filled_submodules(git: Git) -> list[str]:
    """Return the paths of the submodules in the index of `git` whose folders are not empty."""
    paths = []
    for row in git.paths("ls-files", "-z", "--stage"):
        info, name = row.split("\t", 1)
        path = f"{git.tree}/{name}"
        if info.startswith(GITLINK) and os.path.isdir(path) and os.listdir(path):
            paths.append(path)
    return paths


def _is_as_filled(git: Git) -> bool:
    """Return whether a submodule is as it was checked out. This works without its objects."""
    trees = dict(line.split() for line in read_lines(f"{git.folder}/{_FILLED}") if line)
    has_refs = any(entry.is_file() for entry in walk(f"{git.folder}/refs"))
    if has_refs or not trees.keys() >= {git.head(), *git.reflog("HEAD")}:
        raise GitError(f"the submodule {git.tree} has a stash or commits of its own, which cannot be saved")
    if git.text("ls-files", "--modified", "--others", "--exclude-standard"):
        return False
    return git.text("write-tree", "--missing-ok") == trees[git.head()]


def _edits(git: Git) -> bytes:
    return git.run("diff-index", "--patch", "--full-index", "--ignore-submodules=dirty", "HEAD").out


def _any_unknown(git: Git, borrowed: list[str], objects: set[str]) -> bool:
    """Return whether the user's stores lack one of `objects`."""
    listed = "".join(f"{name}\n" for name in objects).encode()
    env = {"GIT_OBJECT_DIRECTORY": borrowed[0], "GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(borrowed[1:])}
    return b" missing" in git.run("cat-file", "--batch-check", stdin=listed, env=env).out
