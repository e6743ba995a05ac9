"""A checkpoint's folder: the session's logs and blobs as they are, and a git bundle of all that they name."""

import os
from collections.abc import Mapping
from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.files import replace_file
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.records import LogError
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.worktrees.disk import remove

BUNDLE = "work.bundle"
LOG = "session.jsonl"
FOLDERS = ("agents", "blobs")
_OWNER = "ramet-checkpoint"  # this file holds the session's id
_PARTS = (LOG, *FOLDERS, BUNDLE)


def require_free(folder: Path, session: str) -> None:
    """Raise unless the session with this id may keep its checkpoint in `folder`.

    The folder may already hold this session's checkpoint, or that of a session which has finished.
    """
    owner = _owner(folder)
    if owner is None:
        for name in _PARTS:
            if os.path.lexists(folder / name):
                raise BadInput(
                    f"--checkpoint: {folder} already has a {name} that is no checkpoint's. Name another folder."
                )
    elif owner != session and _is_unfinished(folder):
        raise BadInput(
            f"--checkpoint: {folder} holds session {owner}, which has not finished. "
            f"Continue it with `ramet resume --from {folder}`, or remove the folder."
        )


def claim(folder: Path, stored: SessionFolder) -> None:
    """Make `folder` the session's own, and remove the checkpoint that a finished session left there."""
    require_free(folder, stored.id)
    is_ours = _owner(folder) == stored.id
    copy = folder / LOG
    if is_ours and copy.exists() and not holds_all_records(stored.log, of=copy):
        raise BadInput(
            f'The checkpoint in {folder} has gone on in another clone. To go on here without it, pass --checkpoint ""'
        )
    if not any(folder.glob("*")):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    if not is_ours:
        for name in _PARTS:
            remove(folder / name)
        (folder / _OWNER).write_text(f"{stored.id}\n")


def holds_all_records(log: Path, *, of: Path) -> bool:
    """Return whether `log` begins with every whole record of another log."""
    whole_records = of.read_bytes().rpartition(b"\n")[0]
    return log.read_bytes().startswith(whole_records)


def _owner(folder: Path) -> str | None:
    """Return the id of the session whose checkpoint the folder holds, or None if it holds none."""
    path = folder / _OWNER
    return path.read_text().strip() if path.exists() else None


def _is_unfinished(folder: Path) -> bool:
    try:
        return bool(SessionFolder(folder).read().unfinished)
    except LogError:
        return False


def prerequisite(repo: Repository, session: Session) -> str:
    """Return the commit that the bundle builds on, and that the other clone must have by itself."""
    base = session.start.base
    if session.start.dirty:
        # The base is a commit of the user's uncommitted work, which no other clone has.
        return repo.resolve(f"{base}^") or base
    return base


def write_bundle(repo: Repository, path: Path, refs: Mapping[str, str], since: str) -> None:
    """Write a git bundle with these refs, and with all that they hold beyond the commit `since`.

    `git bundle create` takes only refs that exist, and a running child's latest snapshot has none. So the header is
    written here, and git supplies the pack.
    """
    is_sha1 = len(since) == 40
    header = "# v2 git bundle\n" if is_sha1 else "# v3 git bundle\n@object-format=sha256\n"
    header += f"-{since}\n"
    header += "".join(f"{tip} {ref}\n" for ref, tip in refs.items())
    header += "\n"
    revisions = "".join(f"{revision}\n" for revision in {*refs.values(), f"^{since}"})
    pack = repo.git("pack-objects", "--revs", "--stdout", "--quiet", stdin=revisions.encode()).out
    replace_file(path, header.encode() + pack)
