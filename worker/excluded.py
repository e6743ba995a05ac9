"""Keeping out of commits what is not the child's work: copied files, dependency folders, and what `setup` wrote."""

import os

from ramet.ipc.lean import dumps, loads, suppress
from ramet.worker.git import Git

_PATHS_PER_CALL = 500


class Withheld:
    def __init__(self, git: Git, always: list[str]) -> None:
        self._git = git
        self._always = always
        # A file, so that a second worker on the same worktree knows it too.
        self._record = f"{git.folder}/ramet-setup.json"

    def remember(self, staged: Git) -> None:
        """`staged` has an index of the worktree as `setup` left it."""
        changes = _changes(staged, "HEAD")
        with open(self._record, "w") as record:
            record.write(dumps({path: f"{new} {_written(path)}" for path, (_, new) in changes.items()}))
        # So that the child's own `git status` and `git add -A` pass over them.
        ignore(self._git, [path for path, (old, _) in changes.items() if old.startswith("0")])

    def unstage(self, staged: Git, base: str) -> list[str]:
        """Put them back as they are in `base`. Returns the paths that no commit may touch."""
        by_setup = self._by_setup()
        if not by_setup and not self._always:
            return []
        # A file that `setup` made is ignored by now, but if the child has written it, that is work.
        present = [path for path in by_setup if os.path.islink(path) or not os.path.isdir(path)]
        staged.feed("update-index", "--add", "--remove", "-z", "--stdin", entries=present)
        inside = tuple(f"{path}/" for path in self._always)
        # One that is gone may have moved with its folder, out of reach of the rule that ignored it.
        moved = {os.path.basename(path) for path in self._always if not os.path.lexists(path)}
        undone = {
            path: old
            for path, (old, new) in _changes(staged, base).items()
            if by_setup.get(path) == f"{new} {_written(path)}"
            or (old.startswith("0") and (f"{path}/".startswith(inside) or moved.intersection(path.split("/"))))
        }
        staged.feed("update-index", "-z", "--index-info", entries=[f"{old}\t{path}" for path, old in undone.items()])
        return [*self._always, *undone]

    def in_history(self, paths: list[str], base: str) -> bool:
        """Whether the child has committed one of `paths` itself."""
        batches = (paths[first : first + _PATHS_PER_CALL] for first in range(0, len(paths), _PATHS_PER_CALL))
        search = ("--literal-pathspecs", "rev-list", "-n", "1", "--full-history", f"{base}..HEAD", "--")
        return any(self._git.text(*search, *batch) for batch in batches)

    def make_way(self, old: str, new: str) -> None:
        """Before the files move to `new`, drop what `setup` wrote where that brings a change."""
        if by_setup := self._by_setup():
            for path in by_setup.keys() & self._git.paths("diff-tree", "-r", "-z", "--name-only", old, new):
                with suppress(OSError):
                    os.unlink(path)

    def _by_setup(self) -> dict[str, str]:
        try:
            with open(self._record, "rb") as record:
                return dict(loads(record.read()))
        except (OSError, ValueError, TypeError):
            return {}


def ignore(git: Git, paths: list[str]) -> None:
    with open(f"{git.folder}/info/exclude", "ab") as exclude:
        exclude.writelines(os.fsencode(f"/{escaped(path)}\n") for path in paths if "\n" not in path)


def _written(path: str) -> int:
    """A file that the child writes is its work, even if it writes what `setup` did."""
    return os.lstat(path).st_mtime_ns if os.path.lexists(path) else 0


def _changes(staged: Git, commit: str) -> dict[str, tuple[str, str]]:
    """For each path, its mode and object in `commit` and in the index. They are zeros where it is absent."""
    fields = staged.paths("diff-index", "--cached", "-z", "--no-renames", commit)
    rows = (info[1:].split() for info in fields[::2])
    return {path: (f"{row[0]} {row[2]}", f"{row[1]} {row[3]}") for row, path in zip(rows, fields[1::2], strict=True)}


def escaped(path: str) -> str:
    return "".join(f"\\{letter}" if letter in "\\*?[ " else letter for letter in path)
