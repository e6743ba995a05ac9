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
class Likeness:
    """What a node needs to know of the user's repository, apart from its objects."""

    key: str
    name: str
    base: str
    git_files: dict[str, bytes]
    copies: dict[str, bytes]
    settings: Settings

    @classmethod
    def of(cls, resources: WorkspaceResources) -> "Likeness":
        repo, copies = resources.repo, resources.contents.copies
        files = private_git.template(repo, [], copies)
        files["config"] += private_git.global_config(repo)
        # By the first commits, so that every clone shares one store. Shallow ones have their own.
        roots = repo.git("rev-list", "--max-parents=0", resources.base).out + files.get("shallow", b"")
        anchored = tuple(private_git.exact_pattern(path) for path in copies)
        settings = replace(
            resources.settings,
            copy=anchored,
            env=chosen_variables(resources.settings.env),
            checkpoint=None,
            hooks=(),
            mcp_servers={},
            agents={},
        )
        contents = {path: (repo.root / path).read_bytes() for path in copies}
        return cls(hashlib.sha256(roots).hexdigest()[:16], repo.root.name, resources.base, files, contents, settings)

    @property
    def tips(self) -> set[str]:
        return {self.base, *(line.split()[0].decode() for line in self.git_files["packed-refs"].splitlines())}


class Mirror:
    def __init__(self, likeness: Likeness) -> None:
        top = ramet_home() / "node"
        self._store = top / "stores" / likeness.key
        (self._store / "objects" / "pack").mkdir(parents=True, exist_ok=True)
        (top / "sessions").mkdir(exist_ok=True)
        with (top / "lock").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            _sweep(top / "sessions")
            self.folder = Path(tempfile.mkdtemp(dir=top / "sessions"))
            self._claim = _claim(self.folder)
        self.root = self.folder / "checkout" / likeness.name
        alternates = {"objects/info/alternates": bytes(self._store / "objects") + b"\n"}
        private_git.create(self.root / ".git", likeness.git_files | alternates, likeness.base)
        for path, content in likeness.copies.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(content)

    @property
    def tips(self) -> list[str]:
        """It has these with all their history."""
        return (self._store / "tips").read_text().split() if (self._store / "tips").exists() else []

    def keep(self, pack: bytes, tips: Iterable[str]) -> None:
        if int.from_bytes(pack[8:12]):
            Git(self.root)(
                "index-pack", "--stdin", stdin=pack, env={"GIT_OBJECT_DIRECTORY": str(self._store / "objects")}
            )
        (self.folder / "tips").write_text("\n".join(tips))
        os.replace(self.folder / "tips", self._store / "tips")

    def remove(self) -> None:
        remove_tree(self.folder)


def pack_of(repo: Repository, wanted: Iterable[str], had: Iterable[str]) -> bytes:
    listed = repo.git("cat-file", "--batch-check=%(objectname)", stdin="".join(f"{one}\n" for one in had).encode()).text
    known = (f"^{line}" for line in listed.splitlines() if " " not in line)
    return repo.git(
        "pack-objects", "--revs", "--stdout", "--quiet", stdin="".join(f"{one}\n" for one in (*wanted, *known)).encode()
    ).out


def _claim(folder: Path) -> IO[str] | None:
    lock = (folder / "lock").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def _sweep(sessions: Path) -> None:
    """What a host left that was killed."""
    for folder in sessions.iterdir():
        with suppress(OSError):
            if lock := _claim(folder):
                with lock:
                    remove_tree(folder)
