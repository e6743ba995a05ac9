"""Putting every file of the worktree into a scratch index, including those that `git add -A` alone would miss."""

import os
import stat

from ramet.ipc.lean import suppress
from ramet.worker.git import GITLINK, Git
from ramet.worker.submodules import Submodules


def copy_index(source: str, target: str) -> None:
    with suppress(FileNotFoundError), open(source, "rb") as original:
        with open(target, "wb") as copy:
            copy.write(original.read())
        # Git rereads files that are as new as the index. A fresher copy would hide a quick edit of the same size.
        status = os.fstat(original.fileno())
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def stage_all(git: Git, base: str, submodules: Submodules, *, sparse: bool) -> list[str]:
    """Stage the worktree. Returns the submodules that were written into, which are staged as plain folders."""
    if not os.path.exists(git.index_file) or (listing := git.run("ls-files", "-z", "--stage", "-v")).code:
        with suppress(FileNotFoundError):
            os.unlink(git.index_file)
        git.text("read-tree", base)
        if sparse:
            _skip_absent(git)
        listing = git.run("ls-files", "-z", "--stage", "-v")
    entries = [entry.split("\t", 1) for entry in os.fsdecode(listing.out).split("\0")[:-1]]

    flagged = [path for info, path in entries if info[0] == "h" or (info[0] not in "HM" and os.path.lexists(path))]
    for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
        _update(git, flag, flagged)

    filled = [path for info, path in entries if info[2:8] == GITLINK and os.path.isdir(path) and os.listdir(path)]
    filled = [path for path in filled if not submodules.untouched(path)]
    _update(git, "--force-remove", filled)

    untouched = _only_renormalised(git, entries)
    if not _add(git):
        _make_readable(".")
        if not _add(git):
            git.text("add", "--all")
    if untouched:
        git.text("update-index", "-z", "--index-info", stdin=os.fsencode("".join(untouched)))
    declared = git.run("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$").out if filled else b""
    return [
        path
        for path in filled
        if os.fsencode(f"\n{path}\0") in declared or git.text("ls-tree", base, "--", path).startswith(GITLINK)
    ]


def _only_renormalised(git: Git, entries: list[list[str]]) -> list[str]:
    """Index entries of files that are as they were checked out, but whose line endings `add` would convert."""
    if not any(path.endswith(".gitattributes") for _, path in entries):
        return []
    dirty = set(git.paths("diff-files", "-z", "--name-only", "--diff-filter=M"))
    suspects = [
        (info.split(), path)
        for info, path in entries
        if path in dirty and path.isprintable() and path[0] != '"' and info[2:5] == "100" and os.access(path, os.R_OK)
    ]
    listed = os.fsencode("".join(f"{path}\n" for _, path in suspects))
    hashes = git.text("hash-object", "--no-filters", "--stdin-paths", stdin=listed).split()
    return [
        f"{mode} {blob}\t{path}\0"
        for ((_, mode, blob, stage), path), actual in zip(suspects, hashes, strict=True)
        if actual == blob and stage == "0" and (mode == "100755") == bool(os.stat(path).st_mode & stat.S_IXUSR)
    ]


def _update(git: Git, flag: str, paths: list[str]) -> None:
    git.feed("update-index", flag, "-z", "--stdin", entries=paths)


def _skip_absent(git: Git) -> None:
    """With the index lost, a file outside the sparse patterns would read as deleted."""
    _update(git, "--skip-worktree", git.paths("ls-files", "-z", "--deleted"))


def _add(git: Git) -> bool:
    """False if something could not be read. For a folder git only warns, and would leave its files out."""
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
    return answer.code == 0 and "Permission denied" not in answer.errors


def _make_readable(folder: str) -> None:
    with suppress(OSError):
        for entry in os.scandir(folder):
            mode = entry.stat(follow_symlinks=False).st_mode
            needed = stat.S_IRUSR | stat.S_IXUSR if stat.S_ISDIR(mode) else stat.S_IRUSR
            if mode & needed != needed:
                os.chmod(entry.path, stat.S_IMODE(mode) | needed)
            if stat.S_ISDIR(mode):
                _make_readable(entry.path)
