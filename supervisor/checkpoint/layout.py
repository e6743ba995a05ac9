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
OWNER = "ramet-checkpoint"  # holds the session's id
_PARTS = ("session.jsonl", "agents", "blobs", BUNDLE)


def require_free(folder: Path, session: str) -> None:
    """It may hold this session's checkpoint, or that of one which has finished."""
    if not (folder / OWNER).exists():
        if taken := next((name for name in _PARTS if os.path.lexists(folder / name)), None):
            raise BadInput(
                f"--checkpoint: {folder} already has a {taken} that is no checkpoint's. Name another folder."
            )
    elif (owner := (folder / OWNER).read_text().strip()) != session and _is_unfinished(folder):
        raise BadInput(
            f"--checkpoint: {folder} holds session {owner}, which has not finished. "
            f"Continue it with `ramet resume --from {folder}`, or remove the folder."
        )


def is_behind(copy: Path, log: Path) -> bool:
    """Whether `log` holds every whole record of `copy`."""
    return log.read_bytes().startswith(copy.read_bytes().rpartition(b"\n")[0])


def claim(folder: Path, stored: SessionFolder) -> None:
    require_free(folder, session := stored.id)
    copy = SessionFolder(folder).log
    if copy.exists() and (folder / OWNER).read_text().strip() == session and not is_behind(copy, stored.log):
        raise BadInput(
            f'The checkpoint in {folder} has gone on in another clone. To go on here without it, pass --checkpoint ""'
        )
    if not any(folder.glob("*")):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    if not (folder / OWNER).exists() or (folder / OWNER).read_text().strip() != session:
        for name in _PARTS:
            remove(folder / name)
        (folder / OWNER).write_text(f"{session}\n")


def _is_unfinished(folder: Path) -> bool:
    try:
        return bool(SessionFolder(folder).read().unfinished)
    except LogError:
        return False


def prerequisite(repo: Repository, session: Session) -> str:
    """The commit that the other clone must have by itself."""
    return (session.start.dirty and repo.resolve(f"{session.start.base}^")) or session.start.base


def write_bundle(repo: Repository, path: Path, refs: Mapping[str, str], since: str) -> None:
    """`git bundle create` takes only refs that exist, and a running child's latest snapshot has none."""
    version = "v2 git bundle" if len(since) == 40 else "v3 git bundle\n@object-format=sha256"
    header = f"# {version}\n-{since}\n" + "".join(f"{tip} {ref}\n" for ref, tip in refs.items()) + "\n"
    wanted = "".join(f"{tip}\n" for tip in {*refs.values(), f"^{since}"})
    pack = repo.git("pack-objects", "--revs", "--stdout", "--quiet", stdin=wanted.encode()).out
    replace_file(path, header.encode() + pack)
