"""What git does not know about the user's files, and what an exact undo therefore has to keep.

A commit has no permissions but one bit, no folders of their own, and line endings that may differ from those on the
disk. It also does not say that the user had deleted a file without staging that.
"""

import os
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ramet.supervisor.git.blobs import read_blobs
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.git.swap import folders_above, is_folder, is_reachable

_PATHS_PER_COMMAND = 200


@dataclass(frozen=True, kw_only=True)
class Originals:
    """How some paths of the checkout were on the disk."""

    file_modes: dict[str, int] = field(default_factory=dict)
    folder_modes: dict[str, int] = field(default_factory=dict)
    blobs: dict[str, str] = field(default_factory=dict)  # the bytes of each file, unless it has a git filter
    missing: list[str] = field(default_factory=list)  # in the index, but deleted from the disk


def note_originals(repo: Repository, paths: Collection[str], missing: Collection[str] = ()) -> Originals:
    """Return how these paths, and the folders above them, are now. The files' bytes are stored as blobs."""
    file_modes = {}
    folder_modes = {}
    for path in sorted(set(paths).union(*map(folders_above, paths))):
        if not is_reachable(repo.root, path) or not os.path.lexists(repo.root / path):
            continue
        mode = (repo.root / path).lstat().st_mode
        if stat.S_ISDIR(mode):
            folder_modes[path] = stat.S_IMODE(mode)
        elif stat.S_ISREG(mode):
            file_modes[path] = stat.S_IMODE(mode)
    # A filter may be there to keep a file's bytes out of git, because they are secret or large.
    files = _without_filter(repo, list(file_modes))
    blobs = dict(zip(files, _store(repo, files), strict=True))
    return Originals(file_modes=file_modes, folder_modes=folder_modes, blobs=blobs, missing=sorted(missing))


def restore_files(repo: Repository, originals: Originals, written: Path) -> list[str]:
    """Make the files that git has written into a folder like the originals. Return those whose bytes had to change."""
    for path in originals.missing:
        if is_reachable(written, path) and not is_folder(written / path):
            (written / path).unlink(missing_ok=True)
    files = [path for path in originals.file_modes if _is_file(written, path)]
    with_bytes = [path for path in files if path in originals.blobs]
    found = _store(repo, [str(written / path) for path in with_bytes])
    rewritten = [path for path, blob in zip(with_bytes, found, strict=True) if blob != originals.blobs[path]]
    for path in rewritten:
        read_blobs(repo.git, [originals.blobs[path]], partial(_write, written / path))
    for path in files:
        (written / path).chmod(originals.file_modes[path])
    return rewritten


def restore_folders(root: Path, originals: Originals, made: Collection[str]) -> None:
    """Make the folders that were there although they were empty, and give those just `made` their permissions."""
    new_folders = set(made)
    for folder in sorted(originals.folder_modes):
        if is_reachable(root, folder):
            with suppress(OSError):
                (root / folder).mkdir()
                new_folders.add(folder)
    for folder in sorted(new_folders.intersection(originals.folder_modes), reverse=True):
        with suppress(OSError):
            (root / folder).chmod(originals.folder_modes[folder])


def _is_file(root: Path, path: str) -> bool:
    return is_reachable(root, path) and (root / path).is_file() and not (root / path).is_symlink()


def _without_filter(repo: Repository, paths: Sequence[str]) -> list[str]:
    if not paths:
        return []
    listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
    # Each path has three fields: the path, the attribute and its value.
    fields = repo.git("check-attr", "-z", "--stdin", "filter", stdin=listed).fields
    return [path for path, value in zip(fields[::3], fields[2::3], strict=True) if value in ("unspecified", "unset")]


def _store(repo: Repository, files: Sequence[str]) -> list[str]:
    """Store the files byte for byte, and return their blobs."""
    blobs = []
    for start in range(0, len(files), _PATHS_PER_COMMAND):
        some = files[start : start + _PATHS_PER_COMMAND]
        blobs += repo.git("hash-object", "-w", "--no-filters", "--", *some).text.split()
    return blobs


def _write(file: Path, pieces: Iterator[bytes]) -> None:
    with file.open("wb") as output:
        output.writelines(pieces)
