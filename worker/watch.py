"""Telling the supervisor which files the child has changed, so that it can warn siblings who change the same."""

import time

from ramet.ipc.messages import Touched, Watch
from ramet.worker.changes import Changes
from ramet.worker.git import Git
from ramet.worker.pipes import Link

_MAX_PATHS = 5000
_TYPICAL_SCAN = 0.005


class Watcher:
    def __init__(self, git: Git, link: Link, changes: Changes) -> None:
        self._changes = changes
        self._git = git
        self._link = link
        self._watch: Watch | None = None
        self._told: list[str] = []
        self._due = 0.0

    def begin(self, watch: Watch) -> None:
        self._watch = watch
        self._rest(watch, _TYPICAL_SCAN)

    def look_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.look()

    def look(self) -> None:
        if self._watch is None:
            return
        started = time.monotonic()
        # `status` compares content where times mislead, and without optional locks it leaves the index alone.
        scope, status, committed = self._changes.paths(), b"", b""
        if scope != []:
            looking = ("--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames")
            status = self._git.run(*looking, "-uall", "--", *scope or ()).out
        if self._git.head() != self._watch.base:
            committed = self._git.run("diff-tree", "-r", "-z", "--name-only", self._watch.base, "HEAD").out
        found = {entry[3:] for entry in status.split(b"\0")} | set(committed.split(b"\0"))
        paths = sorted(path.decode(errors="replace") for path in found if path)[:_MAX_PATHS]
        if paths != self._told:
            self._told = paths
            self._link.send(Touched(paths))
        self._rest(self._watch, time.monotonic() - started)

    def _rest(self, watch: Watch, scan: float) -> None:
        """All workers together spend about a fifth of a core on looking."""
        self._due = time.monotonic() + min(max(scan * 5 * watch.crowd, 0.5), 120)
