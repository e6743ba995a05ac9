"""Telling the supervisor which files the child has changed, so that it can warn siblings who change the same."""

import os
import time

from ramet.ipc.messages import Touched, Watch
from ramet.worker.changes import Changes
from ramet.worker.git import Git, GitError
from ramet.worker.pipes import SupervisorPipes

_MAX_PATHS = 5000
_GIT_SECONDS = 30
_TYPICAL_SCAN_SECONDS = 0.005
_SHORTEST_PAUSE = 0.5


class Watcher:
    """Scans the worktree from time to time, once the supervisor has asked, and reports what has changed."""

    def __init__(self, git: Git, supervisor: SupervisorPipes, changes: Changes) -> None:
        self._changes = changes
        self._git = git._replace(seconds=_GIT_SECONDS)
        self._supervisor = supervisor
        self._watch: Watch | None = None
        self._reported: list[str] = []
        self._due = 0.0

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
        except GitError:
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
        # `status` compares content where times mislead, and without optional locks it leaves the index alone.
        status = ("--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "-uall")
        return self._git.run(*status, "--", *(scope or [])).out.split(b"\0")

    def _committed(self, base: str) -> set[bytes]:
        if self._git.head() == base:
            return set()
        return set(self._git.run("diff-tree", "-r", "-z", "--name-only", base, "HEAD").out.split(b"\0"))

    def _schedule(self, watch: Watch, scan_seconds: float) -> None:
        """Time the next scan so that all workers together spend about a fifth of a core on scanning."""
        pause = scan_seconds * 5 * watch.crowd
        self._due = time.monotonic() + min(max(pause, _SHORTEST_PAUSE), 120)
