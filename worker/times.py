"""Giving files the modification times by which build tools tell what has changed since the base's check."""

import hashlib
import os

from ramet.ipc.lean import suppress
from ramet.ipc.messages import BuildSurveyed, DateFiles, RestoreTimes, SurveyBuild
from ramet.worker.excluded import escape_pattern
from ramet.worker.files import read_regular
from ramet.worker.git import Git

# A `setup` that writes more files than this is installing something, and comparing them would cost more than it saves.
_MAX_FILES_OF_SETUP = 5000


def date_files(git: Git, submodules: list[Git], request: DateFiles) -> None:
    """Date the files of a tree that has just been checked out, and their folders."""
    changed = git.paths("diff-tree", "-r", "-z", "--name-only", "--no-renames", request.base, request.commit)
    newer = {*changed, *request.newer}
    newer |= {os.path.dirname(path) or "." for path in newer}
    for path, time in request.caches.items():
        _make_old(path, time)
    for one in (git, *submodules):
        paths = _listed(one)
        if one is git:
            paths += request.older
        dated = [path for path in _with_folders(paths) - newer if _make_old(path, request.base_time)]
        dated += [path for path in newer if _make_new(path, request.built_time)]
        if dated:
            one.run("update-index", "-q", "--refresh")


def survey_build(git: Git, submodules: list[Git], request: SurveyBuild, end_of_setup: int) -> BuildSurveyed:
    """Find the caches that the base's check has left, and the files outside them that have been written."""
    caches: list[str] = []
    rewritten: list[str] = []
    by_setup: list[str] = []
    for one in (git, *submodules):
        ignored = _listed(one, "--others", "--ignored", "--exclude-standard", "--directory")
        caches += _caches_among([path.rstrip("/") for path in ignored], request.caches)
        rewritten += [path for path in _listed(one) if _file_time(path) > request.base_time]
        if end_of_setup:
            names = [*request.dependencies, *(os.path.basename(path) for path in caches)]
            others = _listed(one, "--others", *(f"--exclude={escape_pattern(name)}" for name in names))
            by_setup += [path for path in others if request.base_time < _file_time(path) <= end_of_setup]
    if len(by_setup) > _MAX_FILES_OF_SETUP:
        by_setup = []
    written = (*rewritten, *by_setup)
    return BuildSurveyed(
        caches=_outermost(caches),
        rewritten=rewritten,
        digests={path: _digest(path) for path in written},
        times={path: _file_time(path) for path in written},
    )


def restore_times(request: RestoreTimes) -> None:
    for path, digest in request.digests.items():
        if digest and _digest(path) == digest:
            with suppress(OSError):
                os.utime(path, ns=(request.times[path], request.times[path]), follow_symlinks=False)


def _listed(git: Git, *options: str) -> list[str]:
    """Return what `git ls-files` lists, relative to the top of the worktree."""
    prefix = "" if git.tree == "." else f"{git.tree}/"
    return [prefix + path for path in git.paths("ls-files", "-z", *options)]


def _with_folders(paths: list[str]) -> set[str]:
    found = {"."}
    for path in paths:
        remaining = path
        while remaining and remaining not in found:
            found.add(remaining)
            remaining = os.path.dirname(remaining)
    return found


def _make_old(path: str, time: int) -> bool:
    """Move a path back to `time`, and return whether it was newer. One that a sparse checkout lacks is passed over."""
    with suppress(OSError):
        if os.lstat(path).st_mtime_ns > time:
            os.utime(path, ns=(time, time), follow_symlinks=False)
            return True
    return False


def _make_new(path: str, time: int) -> bool:
    """Make a path newer than `time`, and return whether it was not."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if os.lstat(path).st_mtime_ns <= time:
            os.utime(path, follow_symlinks=False)
            return True
    return False


def _caches_among(ignored: list[str], caches: list[str]) -> list[str]:
    """Return the ignored paths that `caches` names. An entry with a slash is a path, and any other is a name."""
    found = [path for path in ignored if os.path.basename(path) in caches]
    within_ignored = tuple(f"{path}/" for path in ignored)
    for entry in caches:
        path = os.path.normpath(entry)
        if "/" in entry and f"{path}/".startswith(within_ignored) and os.path.exists(path):
            found.append(path)
    return found


def _outermost(paths: list[str]) -> list[str]:
    folders = tuple(f"{path}/" for path in paths)
    return sorted({path for path in paths if not path.startswith(folders)})


def _file_time(path: str) -> int:
    """Return the modification time of a regular file, and 0 for anything else."""
    if os.path.isfile(path) and not os.path.islink(path):
        return os.lstat(path).st_mtime_ns
    return 0


def _digest(path: str) -> str:
    try:
        return hashlib.sha256(read_regular(path)).hexdigest()
    except OSError:
        return ""
