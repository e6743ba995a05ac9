"""Putting every file of the worktree into a scratch index, including those that `git add -A` alone would miss."""

import os
import stat

from ramet.ipc.lean import suppress
from ramet.ipc.messages import Layout
from ramet.worker.files import read_regular, walk
from ramet.worker.git import GITLINK, Git, GitError
from ramet.worker.submodules import Submodules

_LIST_INDEX = ("ls-files", "-z", "--stage", "-v")
_UNREAD_FOLDER = "could not open directory"

# An entry of that listing is a pair of "TAG MODE OBJECT STAGE" and a path. It stays text, since there may be a million.
_Entries = list[list[str]]
_MODE = slice(2, 8)


def copy_index(source: str, target: str) -> None:
    """Copy an index with its modification time, if it exists."""
    with suppress(FileNotFoundError):
        status = os.stat(source)
        with open(target, "wb") as copy:
            copy.write(read_regular(source))
        # Git rereads files that are as new as the index. A fresher copy would hide a quick edit of the same size.
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def stage_all(git: Git, base: str, submodules: Submodules, layout: Layout) -> list[str]:
    """Stage the worktree. Return the submodules that were written into, which are staged as plain folders."""
    entries = _read_index(git, base, sparse=layout.sparse)

    flagged = [path for info, path in entries if _is_hidden_by_flag(info[0], path)]
    for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
        _update(git, flag, flagged)

    gitlinks = [path for info, path in entries if info[_MODE] == GITLINK]
    filled = [path for path in gitlinks if os.path.isdir(path) and os.listdir(path)]
    written = [path for path in filled if not submodules.untouched(path)]
    _update(git, "--force-remove", written)

    has_attributes = layout.has_attributes or any(path.endswith(".gitattributes") for _, path in entries)
    untouched = _only_renormalised(git, entries) if has_attributes else []
    if not _add(git):
        _make_readable()
        _update(git, "--force-remove", [path for _, path in entries if _is_special(path)])
        # `add` looks into each submodule, which fails if the user has removed its objects.
        for flag in ("--add", "--assume-unchanged"):
            _update(git, flag, [path for path in filled if path not in written])
        if not _add(git):
            _add_or_fail(git)
    if untouched:
        git.text("update-index", "-z", "--index-info", stdin=os.fsencode("".join(untouched)))
    return _real_submodules(git, base, written)


def _read_index(git: Git, base: str, *, sparse: bool) -> _Entries:
    """Return the index's entries. An index that is lost or damaged is first made anew from `base`."""
    listing = git.run(*_LIST_INDEX) if os.path.exists(git.index_file) else None
    if listing is None or listing.code:
        with suppress(FileNotFoundError):
            os.unlink(git.index_file)
        git.text("read-tree", base)
        if sparse:
            _skip_absent(git)
        listing = git.run(*_LIST_INDEX)
    return [entry.split("\t", 1) for entry in os.fsdecode(listing.out).split("\0")[:-1]]


def _is_hidden_by_flag(tag: str, path: str) -> bool:
    """Return whether git would pass over a change to `path` because of a flag in the index."""
    if tag == "h":  # assume-unchanged
        return True
    # "H" and "M" have no flag. A skip-worktree file that is absent is only outside the sparse patterns.
    return tag not in "HM" and os.path.lexists(path)


def _real_submodules(git: Git, base: str, paths: list[str]) -> list[str]:
    """Return those of `paths` that `.gitmodules` or `base` knows. The rest are repositories that the child made."""
    if not paths:
        return []
    declared = git.run("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$").out
    return [
        path
        for path in paths
        if os.fsencode(f"\n{path}\0") in declared or git.text("ls-tree", base, "--", path).startswith(GITLINK)
    ]


def _only_renormalised(git: Git, entries: _Entries) -> list[str]:
    """Return the entries of files that are as they were checked out, but whose line endings `add` would convert."""
    modified = set(git.paths("diff-files", "-z", "--name-only", "--diff-filter=M"))
    candidates = [(info, path) for info, path in entries if path in modified and _can_be_hashed(info[_MODE], path)]
    listed = os.fsencode("".join(f"{path}\n" for _, path in candidates))
    hashes = git.text("hash-object", "--no-filters", "--stdin-paths", stdin=listed).split()
    unchanged = []
    for (info, path), actual in zip(candidates, hashes, strict=True):
        _, mode, blob, stage = info.split()
        if actual != blob or stage != "0":
            continue
        executable = bool(os.stat(path).st_mode & stat.S_IXUSR)
        if executable == (mode == "100755"):
            unchanged.append(f"{mode} {blob}\t{path}\0")
    return unchanged


def _can_be_hashed(mode: str, path: str) -> bool:
    """Return whether `path` is a readable file whose name `hash-object --stdin-paths` takes as it is."""
    has_plain_name = path.isprintable() and not path.startswith('"')
    return mode.startswith("100") and has_plain_name and os.path.isfile(path) and os.access(path, os.R_OK)


def _update(git: Git, flag: str, paths: list[str]) -> None:
    git.feed("update-index", flag, "-z", "--stdin", entries=paths)


def _skip_absent(git: Git) -> None:
    """Flag the files outside the sparse patterns, which a new index would take for deleted."""
    _update(git, "--skip-worktree", git.paths("ls-files", "-z", "--deleted"))


def _add(git: Git) -> bool:
    """Run `git add --all`, also on nested repositories. Return False if something could not be read."""
    opened: set[str] = set()
    while True:
        untracked = git.paths("ls-files", "-z", "--others", "--exclude-standard")
        nested = {path for path in untracked if path.endswith("/")} - opened
        if not nested:
            break
        # Git treats a nested repository as a plain folder once the index has a path in it. `add` drops that path again.
        blob = git.text("hash-object", "-w", "--stdin")
        seeds = "".join(f"100644 {blob}\t{folder}.ramet-seed\0" for folder in nested)
        git.text("update-index", "-z", "--index-info", stdin=os.fsencode(seeds))
        opened |= nested
    answer = git.run("add", "--all")
    # For a folder that it cannot read git only warns, and leaves the files out. Nothing else tells of that.
    return answer.code == 0 and _UNREAD_FOLDER not in answer.errors and "Permission denied" not in answer.errors


def _add_or_fail(git: Git) -> None:
    answer = git.run("add", "--all")
    if answer.code:
        raise GitError(f"git add: {answer.errors.strip()}")
    if _UNREAD_FOLDER in answer.errors:
        raise GitError("git cannot read one of its folders, whose path may be too long")


def _make_readable() -> None:
    with suppress(OSError):
        _allow_reading(".")
    for entry in walk("."):
        with suppress(OSError):
            _allow_reading(entry.path)


def _allow_reading(path: str) -> None:
    mode = os.lstat(path).st_mode
    needed = stat.S_IRUSR | stat.S_IXUSR if stat.S_ISDIR(mode) else stat.S_IRUSR
    if mode & needed != needed:
        os.chmod(path, stat.S_IMODE(mode) | needed)


def _is_special(path: str) -> bool:
    """Return whether `path` is a pipe, a socket or a device, which git cannot hold."""
    return os.path.lexists(path) and not (os.path.islink(path) or os.path.isfile(path) or os.path.isdir(path))
