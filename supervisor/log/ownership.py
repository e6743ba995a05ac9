"""Which repository a session belongs to, also after that repository has been renamed or moved.

Sessions are filed under the path that their repository's git directory had when they began, and they stay there, so
that git's entries for their worktrees stay right. A repository names its sessions in its refs and in those entries. If
it names one that is filed elsewhere, it has been either moved or copied. It has been moved if the session's last owner
is gone or no longer names it. It then becomes the owner, which a file in the session's folder records.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from ramet.supervisor.errors import BadInput
from ramet.supervisor.files import replace_file
from ramet.supervisor.git.command import Git
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.home import sessions_of

_OWNER_FILE = "moved-to"
_LOG = "session.jsonl"


def moved_to(session: Path) -> Path | None:
    """Return the git directory that has taken over the session in this folder, if one has."""
    try:
        return Path(os.fsdecode((session / _OWNER_FILE).read_bytes()))
    except FileNotFoundError:
        return None


def folders_of(git_folder: Path, checkout_of: Callable[[Path], Path | None]) -> list[Path]:
    """Return the folders of a repository's sessions. `checkout_of` reads from a session's log where it last ran."""
    home = sessions_of(git_folder)
    named_by = cache(_sessions_named_by)
    first_owner = cache(lambda group: _git_folder_behind(group, checkout_of))

    def is_anothers(session: Path) -> bool:
        owner = moved_to(session)
        if owner is None and session.parent != home:
            owner = first_owner(session.parent)
        return owner not in (None, git_folder) and session.name in named_by(owner)

    found = {session.name: session for session in _sessions_in(home) if not is_anothers(session)}
    for name in named_by(git_folder) - found.keys():
        # A checkpoint can have taken a session to a second clone. The longer log is the one that has got further.
        logs = sorted(home.parent.glob(f"*/{name}/{_LOG}"), key=lambda log: log.stat().st_size)
        if unowned := [log.parent for log in logs if not is_anothers(log.parent)]:
            found[name] = unowned[-1]
    for name in named_by(git_folder) & found.keys():
        owner = moved_to(found[name])
        is_at_home = owner is None and found[name].parent == home
        if not is_at_home and owner != git_folder:
            replace_file(found[name] / _OWNER_FILE, bytes(git_folder))
    return list(found.values())


def _sessions_in(group: Path) -> Iterator[Path]:
    return (log.parent for log in group.glob(f"*/{_LOG}"))


def _git_folder_behind(group: Path, checkout_of: Callable[[Path], Path | None]) -> Path | None:
    """Return the git directory after which a folder of sessions is named, if a checkout of theirs leads to it."""
    for session in _sessions_in(group):
        checkout = checkout_of(session)
        if checkout is None or not checkout.is_dir():
            continue
        if sessions_of(checkout / ".git") == group:
            return checkout / ".git"
        with suppress(BadInput):
            git_folder = Repository(checkout).common
            if sessions_of(git_folder) == group:
                return git_folder
    return None


def _sessions_named_by(git_folder: Path) -> set[str]:
    """Return the ids of the sessions that have a ref or a worktree in a repository.

    Every command that looks for a session asks this, so git is run only where its refs are not plain files.
    """
    names = [f"refs/ramet/{path.name}/" for path in git_folder.glob("refs/ramet/*")]
    names += [f"worktrees/{path.name}" for path in git_folder.glob("worktrees/ramet-*")]
    if (git_folder / "reftable").is_dir():
        names.append(Git(git_folder)("--git-dir=.", "for-each-ref", "--format=%(refname)", "refs/ramet").text)
    text = os.fsencode("\n".join(names))
    with suppress(FileNotFoundError, NotADirectoryError):
        text += (git_folder / "packed-refs").read_bytes()
    return {name.decode() for name in re.findall(rb"(?:refs/ramet/|worktrees/ramet-)([0-9a-f]+)[/-]", text)}
