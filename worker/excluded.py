"""Keeping out of commits what is not the child's work: copied files, dependency folders, and what `setup` wrote."""

import os

from ramet.ipc.lean import dumps, loads, suppress
from ramet.worker.files import read_regular
from ramet.worker.git import Git

_PATHS_PER_CALL = 500
_LENT_MARK = b"# Lent by Ramet\n"  # before each such rule, since the user may have the same one


class ExcludedPaths:
    """The paths that snapshots leave out: some always, and what `setup` wrote for as long as it stays unchanged."""

    def __init__(self, git: Git, always: list[str], lent: list[str]) -> None:
        """`lent` are the dependency folders and the paths of layers among those that are left out `always`."""
        self._lent = set(lent)
        self._git = git
        self._always = always
        # A file, so that a second worker on the same worktree knows it too.
        self._record = f"{git.folder}/ramet-setup.json"

    def remember(self, staged: Git) -> None:
        """Record what `setup` wrote. `staged` has an index of the worktree as `setup` left it."""
        changes = _changes(staged, "HEAD")
        with open(self._record, "w") as record:
            record.write(dumps({path: f"{new} {_mtime(path)}" for path, (_, new) in changes.items()}))
        # The child's own `git status` and `git add -A` should pass over the new files too.
        ignore(self._git, [path for path, (old, _) in changes.items() if _is_absent(old)])

    def end_of_setup(self) -> int:
        """Return the time at which `setup` had finished, or 0 if there was none."""
        return _mtime(self._record)

    def unstage(self, staged: Git, base: str, own: set[str]) -> list[str]:
        """Undo the changes to excluded paths that are not the child's `own`. Return what no commit may touch."""
        by_setup = self._written_by_setup()
        if not by_setup and not self._always:
            return []
        # A file that `setup` made is ignored by now, but if the child has written it, that is work.
        present = [path for path in by_setup if os.path.islink(path) or not os.path.isdir(path)]
        staged.feed("update-index", "--add", "--remove", "-z", "--stdin", entries=present)
        changes = _changes(staged, base)
        # One that is gone may have moved with its folder, out of reach of the rule that ignored it.
        gone = {path for path in self._always if not os.path.lexists(path)}
        moved = {os.path.basename(path) for path in gone - self._lent}
        # A name such as `build` is common in a child's own work too, so there it takes more than the name.
        new_places = sorted(_new_places(gone & self._lent, changes))
        # Once the move has been saved, nothing else tells of it.
        ignore_lent(self._git.folder, [], new_places)
        inside = tuple(f"{path}/" for path in [*self._always, *new_places])
        undone = {}
        for path, (old, new) in changes.items():
            as_setup_left_it = by_setup.get(path) == f"{new} {_mtime(path)}"
            placed_by_ramet = f"{path}/".startswith(inside) or not moved.isdisjoint(path.split("/"))
            if as_setup_left_it or (_is_absent(old) and placed_by_ramet and path not in own):
                undone[path] = old
        staged.feed("update-index", "-z", "--index-info", entries=[f"{old}\t{path}" for path, old in undone.items()])
        return [*self._always, *undone]

    def in_history(self, paths: list[str], base: str) -> bool:
        """Return whether the child has committed one of `paths` itself."""
        batches = (paths[first : first + _PATHS_PER_CALL] for first in range(0, len(paths), _PATHS_PER_CALL))
        search = ("--literal-pathspecs", "rev-list", "-n", "1", "--full-history", f"{base}..HEAD", "--")
        return any(self._git.text(*search, *batch) for batch in batches)

    def remove_ignored(self) -> None:
        """Free the room that the child's ignored files take. What a snapshot would hold stays the same."""
        if not os.path.exists(self._git.index_file):
            return  # without an index, git cannot tell which files are tracked
        by_setup = self._written_by_setup()
        placed_by_ramet = tuple(f"{path}/" for path in self._always)
        for path in self._git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard"):
            steers_git = os.path.basename(path) in (".gitignore", ".gitattributes")
            if not (steers_git or path in by_setup or f"{path}/".startswith(placed_by_ramet)):
                with suppress(OSError):
                    os.unlink(path)

    def remove_conflicts(self, old: str, new: str) -> None:
        """Before the files move to `new`, drop what `setup` wrote where that brings a change."""
        if by_setup := self._written_by_setup():
            for path in by_setup.keys() & self._git.paths("diff-tree", "-r", "-z", "--name-only", old, new):
                with suppress(OSError):
                    os.unlink(path)

    def _written_by_setup(self) -> dict[str, str]:
        try:
            return dict(loads(read_regular(self._record)))
        except (OSError, ValueError, TypeError):
            return {}


def ignore(git: Git, paths: list[str]) -> None:
    """Make the private repository ignore exactly these paths."""
    with open(f"{git.folder}/info/exclude", "ab") as exclude:
        exclude.writelines(_ignore_lines(paths))


def ignore_lent(git_folder: str, submodules: list[list[str]], paths: list[str]) -> None:
    """Make the private repository and its submodules ignore these paths, unless they already do."""
    for prefix, folder in [("", "."), *((f"{path}/", folder) for path, folder, *_ in submodules)]:
        lines = _ignore_lines([path.removeprefix(prefix) for path in paths if path.startswith(prefix)])
        if not lines:
            continue
        file = f"{git_folder}/{folder}/info/exclude"
        # The child may have spoilt the file. Snapshots leave the paths out all the same.
        with suppress(OSError):
            present = read_regular(file)
            if missing := [_LENT_MARK + line for line in lines if _LENT_MARK + line not in present]:
                with open(file, "ab") as exclude:
                    exclude.writelines([b"\n", *missing])


def rules_without_lent(git_folder: str, paths: list[str]) -> bytes:
    """Return the private repository's own ignore rules, without those that `ignore_lent` has added for `paths`."""
    rules = b""
    with suppress(OSError):
        rules = read_regular(f"{git_folder}/info/exclude")
    for line in _ignore_lines(paths):
        rules = rules.replace(_LENT_MARK + line, b"")
    return rules


def _ignore_lines(paths: list[str]) -> list[bytes]:
    return [os.fsencode(f"/{escape_pattern(path)}\n") for path in paths if "\n" not in path]


def _new_places(gone: set[str], changes: dict[str, tuple[str, str]]) -> set[str]:
    """Return where the paths that are `gone` are now, if they have moved along with a tracked file of their folder."""
    added = {path for path, (old, _) in changes.items() if _is_absent(old)}
    deleted = [path for path, (_, new) in changes.items() if _is_absent(new)]
    places = set()
    for path in gone:
        names = path.split("/")
        for depth in range(1, len(names)):
            folder = "/".join(names[:depth]) + "/"
            rest = "/".join(names[depth:])
            neighbours = [file.removeprefix(folder) for file in deleted if file.startswith(folder)]
            if not neighbours:
                break
            # Each is empty, or ends in a slash.
            new_folders = {f"/{file}/".partition(f"/{rest}/")[0] + "/" for file in added if f"/{rest}/" in f"/{file}/"}
            for new_folder in (name.removeprefix("/") for name in new_folders):
                if any(new_folder + neighbour in added for neighbour in neighbours):
                    places.add(new_folder + rest)
    return places


def _is_absent(entry: str) -> bool:
    return entry.startswith("0")


def _mtime(path: str) -> int:
    """Return when `path` was written. What the child writes is its work, even if `setup` wrote the same bytes."""
    return os.lstat(path).st_mtime_ns if os.path.lexists(path) else 0


def _changes(staged: Git, commit: str) -> dict[str, tuple[str, str]]:
    """Return each changed path's "MODE OBJECT" in `commit` and in the index. They are zeros where it is absent."""
    fields = staged.paths("diff-index", "--cached", "-z", "--no-renames", commit)
    changes = {}
    for info, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_object, new_object, _ = info.removeprefix(":").split()
        changes[path] = (f"{old_mode} {old_object}", f"{new_mode} {new_object}")
    return changes


def escape_pattern(path: str) -> str:
    """Return `path` with the characters escaped that are special in an ignore pattern."""
    return "".join(f"\\{letter}" if letter in "\\*?[ " else letter for letter in path)
