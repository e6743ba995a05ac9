"""Telling the supervisor which files the child has changed, so that it can warn siblings who change the same."""

import os
import time

from ramet.ipc.lean import suppress
from ramet.ipc.messages import Touched, Watch
from ramet.worker.changes import Changes
from ramet.worker.git import Git, GitError
from ramet.worker.pipes import SupervisorPipes
from ramet.worker.staging import copy_index

_MAX_PATHS = 5000
_GIT_SECONDS = 30
_TYPICAL_SCAN_SECONDS = 0.005
_SHORTEST_PAUSE = 0.5
# `status` compares content where times mislead. To look into a submodule, it would lock the index there.
_STATUS = ("--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty")


class Watcher:
    """Scans the worktree from time to time, once the supervisor has asked, and reports what has changed."""

    def __init__(self, git: Git, supervisor: SupervisorPipes, changes: Changes) -> None:
        self._changes = changes
        self._git = git._replace(seconds=_GIT_SECONDS)
        self._supervisor = supervisor
        self._watch: Watch | None = None
        self._reported: list[str] = []
        self._due = 0.0
        self._copied_signature: list[int] | None = None

    def begin(self, watch: Watch) -> None:
        self._watch = watch
        self._schedule(watch, _TYPICAL_SCAN_SECONDS)

    def put_off(self) -> None:
        """Let a tool begin without a scan, since one follows when it has ended."""
        self._due = max(self._due, time.monotonic() + _SHORTEST_PAUSE)

    def scan_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.scan()

    def scan(self) -> None:
        if self._watch is None:
            return
        started = time.monotonic()
        try:
            found = self._changed_since(self._watch.base)
        except (GitError, OSError):
            # The warnings are not worth holding up the child's commands again.
            self._watch = None
            return
        paths = sorted(path.decode(errors="replace") for path in found if path)[:_MAX_PATHS]
        if paths != self._reported:
            self._reported = paths
            self._supervisor.send(Touched(paths))
        self._schedule(self._watch, time.monotonic() - started)

    def _changed_since(self, base: str) -> set[bytes]:
        status = self._status()
        if not os.path.exists(f"{self._git.folder}/MERGE_HEAD"):
            return {entry[3:] for entry in status} | self._committed(base)
        # In a merge, the other side's changes differ from HEAD too, so the index is compared with the base instead.
        unstaged = {entry[3:] for entry in status if entry[1:2] != b" "}
        return unstaged | set(self._git.run("diff-index", "--cached", "-z", "--name-only", base).out.split(b"\0"))

    def _status(self) -> list[bytes]:
        scope = self._changes.paths()
        if scope == []:
            return []
        if scope is None:
            return self._on_own_index().run(*_STATUS).out.split(b"\0")
        # Without optional locks, `status` leaves the child's index alone.
        return self._git.run("--no-optional-locks", *_STATUS, "--", *scope).out.split(b"\0")

    def _on_own_index(self) -> Git:
        """Return git on a copy of the child's index, in which it may note the files that it finds unchanged.

        Each scan would otherwise read again all the files that were checked out in the same second as the index.
        """
        own_index = f"{self._git.folder}/ramet-watch-index"
        signature = self._changes.index_signature()
        if signature != self._copied_signature:
            # The child may have left a pipe or a link there.
            with suppress(FileNotFoundError):
                os.unlink(own_index)
            copy_index(self._git.index_file, own_index)
            self._copied_signature = signature
        return self._git._replace(index_file=own_index)

    def _committed(self, base: str) -> set[bytes]:
        if self._git.head() == base:
            return set()
        return set(self._git.run("diff-tree", "-r", "-z", "--name-only", base, "HEAD").out.split(b"\0"))

    def _schedule(self, watch: Watch, scan_seconds: float) -> None:
        """Time the next scan so that all workers together spend about a fifth of a core on scanning."""
        pause = scan_seconds * 5 * watch.crowd
        self._due = time.monotonic() + min(max(pause, _SHORTEST_PAUSE), 120)
