"""What all of a session's worktrees share, and laying out each from that."""

import json
import os
import shutil
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path

import trio

from ramet.ipc.messages import Checkout
from ramet.sandbox.backend import Backend
from ramet.sandbox.policy import FIXED
from ramet.supervisor.errors import BadInput
from ramet.supervisor.git import checkout
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees import private_git
from ramet.supervisor.worktrees.access_policy import AccessPolicy
from ramet.supervisor.worktrees.git_directories import Borrowing
from ramet.supervisor.worktrees.contents import survey
from ramet.supervisor.worktrees.disk import clone, remove_tree
from ramet.supervisor.worktrees.launcher import SandboxLauncher
from ramet.supervisor.worktrees.mount_plan import MountPlan
from ramet.supervisor.worktrees.pool import WorktreePool
from ramet.supervisor.worktrees.worker_code import compile_worker

# Files, from which one shared checkout is worth what it costs to make.
_LARGE = 1000


class WorkspaceResources:
    """A workspace's folder holds `tree`, its private `git` directory, `tmp`, and the `layers` of its overlays.

    If it has `overlaid` too, the first two are only upper folders, over those of the stock's base.
    """

    def __init__(
        self,
        repo: Repository,
        backend: Backend,
        session: SessionFolder,
        settings: Settings,
        base: str,
        record: Callable[[e.Event], Awaitable[None]],
    ) -> None:
        """This blocks while it looks at the user's checkout."""
        self.repo = repo
        self.backend = backend
        self.session = session
        self.settings = settings
        self.folder = session.shared
        self.base = base
        self.pool = WorktreePool(self.folder / "base", session.work / "spare")
        self.large = not repo.in_place and settings.worktrees != "overlay" and checkout.file_count(repo) >= _LARGE
        self.overlaid = (
            backend.overlay
            and not repo.in_place
            and (settings.worktrees == "overlay" or (settings.worktrees == "auto" and self.large))
        )
        self.cloned = False
        self.contents = survey(repo, settings, mounts=backend.mounts)
        self.access_policy = AccessPolicy(repo, settings)
        self.launcher = SandboxLauncher(backend, settings, record)
        # When a thousand children stop together, they are saved a few at a time.
        self.visits = trio.CapacityLimiter(2 * (os.cpu_count() or 1))
        # Few start at once, so that the first are at work, and their trees free again, before the last have begun.
        self.starts = trio.CapacityLimiter((os.cpu_count() or 1) + 1)
        self.shared_setup = trio.Lock()  # in a folder that all children share, `setup` runs once
        self._borrowing = Borrowing(
            self.contents, settings, self.folder / "empty", mounts=backend.mounts, overlay=backend.overlay
        )
        self.mount_plan = MountPlan(backend, session, settings, self.contents, self.access_policy, self._borrowing)

    def prepare(self) -> None:
        self.session.work.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / "empty").mkdir(parents=True, exist_ok=True)
        compile_worker(self.folder)
        self.pool.clear(base_too=False)
        self.cloned = not self.overlaid and not self.contents.submodules and self.large and self.pool.can_clone()
        (self.folder / "gitconfig").write_bytes(private_git.global_config(self.repo))
        if (self.folder / "refs").exists() and (self.pool.has_base or any(self.session.work.glob("*/filled"))):
            # What a crash left has the refs of its time, and one that differs from these counts as a child's work.
            self._borrowing.files["packed-refs"] = (self.folder / "refs").read_bytes()
        else:
            (self.folder / "refs").write_bytes(self._borrowing.files["packed-refs"])
        (self.folder / "layout.json").write_text(json.dumps(self._borrowing.layout._asdict()))
        (self.folder / "gitfile").write_text(f"gitdir: {FIXED / 'git'}\n")

    def show_skill(self, skill: e.Skill) -> None:
        """Its own folder may be hidden from children, so they get a copy."""
        copy = self.folder / "skills" / skill.name
        shutil.rmtree(copy, ignore_errors=True)
        if skill.folder:
            with suppress(OSError):
                shutil.copytree(skill.folder, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        copy.mkdir(parents=True, exist_ok=True)
        (copy / "SKILL.md").unlink(missing_ok=True)
        (copy / "SKILL.md").write_text(skill.body, errors="replace")

    def clear(self) -> None:
        """Remove what `prepare` made. A worktree that was kept stays, and so does the base beneath it."""
        needed = any(self.session.work.glob("*/overlaid"))
        self.pool.clear(base_too=not needed)
        if not needed:
            shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.session.work.rmdir()

    def lay_out(self, folder: Path, commit: str, register: Callable[[], None]) -> Checkout:
        """Lay out a new worktree. Returns what its worker must do to fill it."""
        holding, to_clean, git = "anything", None, folder / "git"
        if self.overlaid:
            holding = self.base
            git.mkdir()
            (git / "HEAD").write_text(f"{commit}\n")
            (folder / "overlaid").touch()
        else:
            self._borrowing.create(git, commit)
            if (to_clean := self.pool.take(folder, [*self.contents.dependencies, *self.contents.copies])) is not None:
                (folder / "index").rename(git / "index")
            elif self.cloned and self.pool.has_base:
                holding = "copies"
                clone(self.pool.base / "tree", folder / "tree")
                shutil.copy2(self.pool.base / "git" / "index", git / "index")
        register()
        self.contents.place(folder / "tree", commit, mounts=self.backend.mounts)
        self._link_git(folder)
        return Checkout(commit, holding, to_clean)

    def lay_out_base(self) -> None:
        folder = self.pool.base
        if folder.exists():
            remove_tree(folder)
        for name in ("tmp", "tree"):
            (folder / name).mkdir(parents=True)
        self._borrowing.create(folder / "git", self.base)

    def _link_git(self, folder: Path) -> None:
        if not self.backend.mounts:
            (folder / "tree" / ".git").write_bytes(b"gitdir: " + bytes(folder / "git") + b"\n")


def make_temp_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make the temp folder of the workspace in `folder`, with `files` in it."""
    (folder / "tmp").mkdir(parents=True)
    for name, content in files.items():
        (folder / "tmp" / name).write_bytes(content)


def require_overlays(backend: Backend, session: SessionFolder) -> None:
    if not backend.overlay and any(session.work.glob("*/overlaid")):
        raise BadInput(
            "This session left overlay worktrees, which only a sandbox with overlays can open. "
            "Try again without --no-sandbox, and with bubblewrap 0.11 or later."
        )
