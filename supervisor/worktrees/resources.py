"""What all of a session's workspaces share."""

import json
import os
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from ramet.ipc.messages import Layout
from ramet.sandbox.backend import Backend
from ramet.sandbox.policy import FIXED
from ramet.supervisor.errors import BadInput
from ramet.supervisor.git import checkout
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import listing
from ramet.supervisor.worktrees import private_git
from ramet.supervisor.worktrees.access_policy import AccessPolicy
from ramet.supervisor.worktrees.contents import find_contents
from ramet.supervisor.worktrees.disk_traits import git_settings_for
from ramet.supervisor.worktrees.git_directories import GitDirectories
from ramet.supervisor.worktrees.launcher import SandboxLauncher
from ramet.supervisor.worktrees.layer_store import LayerStore
from ramet.supervisor.worktrees.mount_plan import MountPlan
from ramet.supervisor.worktrees.pool import WorktreePool
from ramet.supervisor.worktrees.warming import WarmLayer
from ramet.supervisor.worktrees.worker_code import compile_worker

# From this many files on, one shared checkout is worth what it costs to make.
_LARGE_FILE_COUNT = 1000


class WorkspaceResources:
    """The objects that a session's workspaces have in common, and the folder that every sandbox can read."""

    def __init__(
        self,
        repo: Repository,
        backend: Backend,
        session: SessionFolder,
        settings: Settings,
        base: str,
        record: Callable[[e.Event], Awaitable[None]],
    ) -> None:
        """Look at the user's checkout. This blocks, so it belongs in a thread."""
        self.repo = repo
        self.backend = backend
        self.session = session
        self.settings = settings
        self.folder = session.shared
        self.base = base
        self.record = record
        self._reported_missing: set[str] = set()
        self.pool = WorktreePool(self.folder / "base", session.work / "spare")
        self.layers = LayerStore(session, settings.max_layers)
        if repo.in_place:
            self.is_large = False
            wants_overlays = False
        elif settings.worktrees == "overlay":
            self.is_large = False  # the choice is made, so the files need not be counted
            wants_overlays = True
        else:
            self.is_large = checkout.file_count(repo) >= _LARGE_FILE_COUNT
            wants_overlays = self.is_large and settings.worktrees == "auto"
        self.uses_overlays = backend.overlay and wants_overlays
        self.uses_clones = False  # `prepare` tries whether the file system can clone
        self.contents = find_contents(repo, settings, mounts=backend.mounts)
        self.warm = WarmLayer(self.layers, self.contents, settings, base, record)
        self.access_policy = AccessPolicy(repo, settings)
        self.launcher = SandboxLauncher(backend, settings, record)
        # When a thousand children stop together, they are saved a few at a time.
        self.second_workers = trio.CapacityLimiter(2 * (os.cpu_count() or 1))
        # Few start at once, so that the first are at work, and their trees free again, before the last have begun.
        self.start_limiter = trio.CapacityLimiter((os.cpu_count() or 1) + 1)
        self.shared_setup = trio.Lock()  # in a folder that all children share, `setup` runs once
        self.git_directories = GitDirectories(self.contents, settings, self.folder / "empty", can_mount=backend.mounts)
        self.mount_plan = MountPlan(backend, session, settings, self.contents, self.access_policy, self.git_directories)

    def prepare(self) -> None:
        """Write the shared folder. This comes before any workspace is created or entered."""
        self.session.work.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / "empty").mkdir(parents=True, exist_ok=True)
        compile_worker(self.folder)
        self.access_policy.write_cleaned_copies(self.folder)
        self.pool.clear(base_too=False)
        self.layers.load()
        if self.is_large and not self.uses_overlays and not self.contents.submodules:
            self.uses_clones = self.pool.can_clone()
        (self.folder / "gitconfig").write_bytes(private_git.global_config(self.repo))
        self._share_refs()
        attributes = private_git.personal_attributes(self.repo)
        (self.folder / "attributes").write_bytes(attributes)
        git_settings = git_settings_for(self.folder)
        git_settings["core.attributesFile"] = str(self.mount_plan.shared_file("attributes"))
        self.git_directories.configure(git_settings)
        has_attributes = bool(attributes or self.git_directories.files["info/attributes"])
        layout = self._worker_layout(git_settings, has_attributes=has_attributes)
        (self.folder / "layout.json").write_text(json.dumps(layout._asdict()))
        (self.folder / "gitfile").write_text(f"gitdir: {FIXED / 'git'}\n")

    async def report_missing(self) -> None:
        """Tell the user, once for each, of what worktrees can no longer get from their checkout."""
        missing = [path for path in self.contents.missing() if path not in self._reported_missing]
        if missing:
            self._reported_missing.update(missing)
            names = listing(missing, 3)
            await self.record(e.Noticed(f"Your checkout no longer has {names}. Tasks and checks go on without."))

    def share_skill(self, skill: e.Skill) -> None:
        """Give children a copy of a skill, since its own folder may be hidden from them."""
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

    def _share_refs(self) -> None:
        """Write down the refs with which every private repository begins."""
        refs = self.folder / "refs"
        if refs.exists() and (self.pool.has_base or any(self.session.work.glob("*/filled"))):
            # What a crash left has the refs of its time, and one that differs from these counts as a child's work.
            self.git_directories.files["packed-refs"] = refs.read_bytes()
        else:
            refs.write_bytes(self.git_directories.files["packed-refs"])

    def _worker_layout(self, git_settings: dict[str, str], *, has_attributes: bool) -> Layout:
        return Layout(
            excluded=self.contents.placed,
            submodules=self.git_directories.submodules,
            large_files=self.git_directories.large_files,
            sparse=self.contents.sparse is not None,
            in_place=self.repo.in_place,
            max_output=self.settings.max_output,
            has_overlays=self.backend.overlay and bool(self.contents.dependencies),
            git_settings=[f"{key}={value}" for key, value in git_settings.items()],
            has_attributes=has_attributes,
            trees={self.base: self.repo.tree(self.base)},
        )


def require_overlays(backend: Backend, session: SessionFolder) -> None:
    """Refuse to take up a session whose worktrees this sandbox cannot open."""
    if not backend.overlay and any(session.work.glob("*/overlaid")):
        raise BadInput(
            "This session left overlay worktrees, which only a sandbox with overlays can open. "
            "Try again without --no-sandbox, and with bubblewrap 0.11 or later."
        )
