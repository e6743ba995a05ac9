"""A node's copy of the repository: objects that it keeps from session to session, and a git directory for this one."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from ramet.supervisor.git.command import Git
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.home import ramet_home
from ramet.supervisor.log.keys import chosen_variables
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees import private_git
from ramet.supervisor.worktrees.disk import remove_tree
from ramet.supervisor.worktrees.resources import WorkspaceResources


@dataclass(frozen=True)
class RepositoryDescription:
    """What a node needs to know of the user's repository, apart from its objects."""

    key: str  # names the node's store of its objects
    name: str  # of the checkout's folder
    base: str
    git_files: dict[str, bytes]
    copies: dict[str, bytes]
    settings: Settings

    @classmethod
    def of(cls, resources: WorkspaceResources) -> "RepositoryDescription":
        """Describe the repository of a session."""
        repo = resources.repo
        copies = resources.contents.copies
        git_files = private_git.template(repo, [], copies)
        git_files["config"] += private_git.global_config(repo)
        # The key comes from the first commits, so that every clone shares one store. Shallow ones have their own.
        roots = repo.git("rev-list", "--max-parents=0", resources.base).out + git_files.get("shallow", b"")
        settings = replace(
            resources.settings,
            copy=tuple(private_git.exact_pattern(path) for path in copies),
            env=chosen_variables(resources.settings.env),
            checkpoint=None,
            hooks=(),
            mcp_servers={},
            agents={},
        )
        return cls(
            key=hashlib.sha256(roots).hexdigest()[:16],
            name=repo.root.name,
            base=resources.base,
            git_files=git_files,
            copies={path: (repo.root / path).read_bytes() for path in copies},
            settings=settings,
        )

    @property
    def tips(self) -> set[str]:
        """The objects that a node must have with all their history: the base, and what the refs name."""
        refs = self.git_files["packed-refs"].splitlines()
        return {self.base, *(line.split()[0].decode() for line in refs)}


class Mirror:
    """The folder on a node that stands in for the user's checkout during one session."""

    def __init__(self, description: RepositoryDescription) -> None:
        top = ramet_home() / "node"
        self._store = top / "stores" / description.key
        (self._store / "objects" / "pack").mkdir(parents=True, exist_ok=True)
        (top / "sessions").mkdir(exist_ok=True)
        # One host at a time does this, or it could remove a folder that another has made and not yet locked.
        with (top / "lock").open("w") as node_lock:
            fcntl.flock(node_lock, fcntl.LOCK_EX)
            _remove_abandoned(top / "sessions")
            self.folder = Path(tempfile.mkdtemp(dir=top / "sessions"))
            self._lock = _try_lock(self.folder)
        self.root = self.folder / "checkout" / description.name
        alternates = {"objects/info/alternates": bytes(self._store / "objects") + b"\n"}
        private_git.create(self.root / ".git", description.git_files | alternates, description.base)
        for path, content in description.copies.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(content)

    @property
    def tips(self) -> list[str]:
        """The objects that the node has with all their history."""
        file = self._store / "tips"
        return file.read_text().split() if file.exists() else []

    def store(self, pack: bytes, tips: Iterable[str]) -> None:
        """Keep the objects of `pack` for later sessions too, and note the `tips` that they complete."""
        object_count = int.from_bytes(pack[8:12])
        if object_count:
            env = {"GIT_OBJECT_DIRECTORY": str(self._store / "objects")}
            Git(self.root)("index-pack", "--stdin", stdin=pack, env=env)
        (self.folder / "tips").write_text("\n".join(tips))
        os.replace(self.folder / "tips", self._store / "tips")

    def remove(self) -> None:
        """Remove the session's folder. The stored objects stay."""
        remove_tree(self.folder)


def make_pack(repo: Repository, wanted: Iterable[str], had: Iterable[str]) -> bytes:
    """Return a pack of `wanted` for a receiver that has `had`, which may name objects that `repo` lacks."""
    checked = repo.git("cat-file", "--batch-check=%(objectname)", stdin=_as_lines(had)).text
    # The line of an object that is missing has a second word.
    shared = [f"^{line}" for line in checked.splitlines() if " " not in line]
    return repo.git("pack-objects", "--revs", "--stdout", "--quiet", stdin=_as_lines([*wanted, *shared])).out


def _as_lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def _try_lock(folder: Path) -> IO[str] | None:
    """Return the locked file that marks a session's folder as in use, or None if another host holds it."""
    lock = (folder / "lock").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def _remove_abandoned(sessions: Path) -> None:
    """Remove the folders of hosts that were killed."""
    for folder in sessions.iterdir():
        with suppress(OSError):
            if lock := _try_lock(folder):
                with lock:
                    remove_tree(folder)
