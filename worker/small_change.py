"""Committing a few plain files in memory.

Git takes five processes to stage, commit and pack them, and writes its whole index twice on the way. Here one process
reads the folders above the files, so the cost does not grow with the repository. Git still decides what has changed and
whether a file needs converting, and the supervisor verifies this pack as it does any other.
"""

import os
import stat
import time

from ramet.ipc.file_sentence import fill_in
from ramet.ipc.lean import NamedTuple, suppress
from ramet.ipc.messages import Layout
from ramet.worker.files import is_reached_without_links, read_regular
from ramet.worker.git import Git
from ramet.worker.git_objects import FOLDER_MODE, ID_BYTES, Entry, Pack, format_tree, object_id, parse_tree

_LINK_MODE = b"120000"
_MODES = (b"100644", b"100755", _LINK_MODE, FOLDER_MODE)
_MAX_FILE_BYTES = 1 << 20
# Git refuses the names that some file system could take for `.git`, and gives others of its own a meaning.
_SPECIAL_IN_NAMES = (".git", "~", "\\")
_IDENTITY_VARIABLES = ("GIT_AUTHOR_", "GIT_COMMITTER_")


class PackedCommit(NamedTuple):
    """A commit, and the pack of its new objects. Where nothing has changed, it is the base and the pack is empty."""

    commit: str
    pack: bytes


class _File(NamedTuple):
    mode: bytes
    content: bytes


class _NeedsGit(Exception):
    """The change is one that only git can be trusted to stage."""


def commit_small_change(git: Git, layout: Layout, base: str, paths: list[str], message: str) -> PackedCommit | None:
    """Commit what is now at `paths` on top of `base`. Return None at anything unusual, which needs git's index."""
    if not paths:
        return PackedCommit(base, b"")
    if len(base) != 2 * ID_BYTES or "\0" in message:
        return None
    with suppress(_NeedsGit, OSError):
        author = _author(git, layout)
        files = {path: _read_file(path) for path in paths}
        _require_no_conversion(git, layout, files)
        pack = Pack()
        trees = _Trees(git, base, paths, pack)
        for path, file in files.items():
            trees.put(path, file)
        if not trees.statuses:
            return PackedCommit(base, b"")
        header = f"tree {trees.write().hex()}\nparent {base}\nauthor {author}\ncommitter {author}\n\n"
        text = fill_in(message, trees.statuses)
        commit = pack.add(b"commit", os.fsencode(header) + text.encode(errors="replace"))
        return PackedCommit(commit.hex(), pack.to_bytes())
    return None


def _author(git: Git, layout: Layout) -> str:
    """Return the author and the date of a commit made now, unless git has been told anything that could alter it."""
    if layout.plain_config != os.fsdecode(read_regular(f"{git.folder}/config")):
        raise _NeedsGit
    if any(name.startswith(_IDENTITY_VARIABLES) for name in os.environ):
        raise _NeedsGit
    now = int(time.time())
    return f"{layout.identity} {now} {time.strftime('%z', time.localtime(now))}"


def _read_file(path: str) -> _File | None:
    """Return a file or a link as git would store it, or None if it is gone."""
    is_plain_name = path.isprintable() and not any(special in path.lower() for special in _SPECIAL_IN_NAMES)
    if not is_plain_name or not is_reached_without_links(path):
        raise _NeedsGit
    try:
        mode = os.lstat(path).st_mode
    except FileNotFoundError:
        return None
    if stat.S_ISLNK(mode):
        return _File(_LINK_MODE, os.fsencode(os.readlink(path)))
    return _File(b"100755" if mode & stat.S_IXUSR else b"100644", read_regular(path, _MAX_FILE_BYTES))


def _require_no_conversion(git: Git, layout: Layout, files: dict[str, _File | None]) -> None:
    """Raise if git would store other bytes than a file has, because of its line endings, a filter or an encoding."""
    contents = {path: file.content for path, file in files.items() if file and file.mode != _LINK_MODE}
    if not contents:
        return
    has_attributes = layout.has_attributes or read_regular(f"{git.folder}/info/attributes")
    in_folders = any(os.path.lexists(os.path.join(folder, ".gitattributes")) for folder in _folders_above(list(files)))
    if has_attributes or in_folders or any(b"\r" in content for content in contents.values()):
        converted = git.run("hash-object", "--", *contents).out.decode().split()
        if converted != [object_id(b"blob", content).hex() for content in contents.values()]:
            raise _NeedsGit


def _folders_above(paths: list[str]) -> list[str]:
    """Return the folders that lead to these paths, each before its parent. The last is the top, whose name is empty."""
    folders: set[str] = set()
    for path in paths:
        names = path.split("/")
        folders.update("/".join(names[:depth]) for depth in range(len(names)))
    return sorted(folders, reverse=True)


class _Trees:
    """The trees of a commit that lie above some paths, while those paths are being changed."""

    def __init__(self, git: Git, commit: str, paths: list[str], pack: Pack) -> None:
        self.statuses: dict[str, str] = {}  # of the paths that really differ, as `git diff --name-status` gives them
        self._pack = pack
        self._entries = _read_trees(git, commit, _folders_above(paths))
        if not self._entries.keys().isdisjoint(paths):
            raise _NeedsGit

    def put(self, path: str, file: _File | None) -> None:
        """Put a file at `path`, or remove the one that is there."""
        entries, name = self._place_of(path)
        old = entries.get(name)
        if old and old.mode == FOLDER_MODE:
            raise _NeedsGit
        if file is None:
            if entries.pop(name, None):
                self.statuses[path] = "D"
        elif old != Entry(file.mode, object_id(b"blob", file.content)):
            entries[name] = Entry(file.mode, self._pack.add(b"blob", file.content))
            self.statuses[path] = "M" if old else "A"

    def write(self) -> bytes:
        """Add the changed trees to the pack, and return the id of the top one."""
        *inner, top = _folders_above(list(self.statuses))
        for folder in inner:
            entries, name = self._place_of(folder)
            if self._entries[folder]:
                entries[name] = Entry(FOLDER_MODE, self._pack.add(b"tree", format_tree(self._entries[folder])))
            else:
                del entries[name]
        return self._pack.add(b"tree", format_tree(self._entries[top]))

    def _place_of(self, path: str) -> tuple[dict[bytes, Entry], bytes]:
        folder, _, name = path.rpartition("/")
        return self._entries[folder], os.fsencode(name)


def _read_trees(git: Git, commit: str, folders: list[str]) -> dict[str, dict[bytes, Entry]]:
    """Return the entries of each folder in `commit`, given each before its parent. One that it lacks has none."""
    downwards = folders[::-1]
    answer = git.run("cat-file", "--batch", stdin=os.fsencode("".join(f"{commit}:{path}\n" for path in downwards)))
    if answer.code:
        raise _NeedsGit
    trees: dict[str, dict[bytes, Entry]] = {}
    rest = answer.out
    for folder in downwards:
        header, _, rest = rest.partition(b"\n")
        parent, _, name = folder.rpartition("/")
        if folder and os.fsencode(name) not in trees[parent]:
            trees[folder] = {}
            continue
        *_, kind, size = header.split()
        if kind != b"tree" or not size.isdigit():
            raise _NeedsGit
        trees[folder] = parse_tree(rest[: int(size)])
        rest = rest[int(size) + 1 :]
        # Early versions of git wrote other modes, which it mends as it writes a tree again.
        if any(entry.mode not in _MODES for entry in trees[folder].values()):
            raise _NeedsGit
    return trees
