"""The session that the interface shows, if there is one yet."""

import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from ramet.supervisor.client.processes import RAMET, launch
from ramet.supervisor.control import protocol as p
from ramet.supervisor.control.client import call
from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import apply, begin
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.records import Reader
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.text import one_line
from ramet.supervisor.ui.chat_entries import Entry, remark


class Link:
    """`refresh` belongs to the interface's own thread. All other methods block, and are called from others."""

    def __init__(self, repo: Repository, flags: Mapping[str, object], folder: SessionFolder | None = None) -> None:
        self.repo = repo
        self.flags = dict(flags)  # for a session that is yet to start
        self.folder = folder
        self.state: Session | None = None
        self.live = False
        self.remarks: list[Entry] = []
        self.activities: dict[str, p.Activity] = {}
        self._reader: Reader[e.Event] | None = None

    def refresh(self) -> bool:
        """Whether anything has changed."""
        if (folder := self.folder) is None:
            return False
        if self._reader is None or self._reader.path != folder.log:
            self._reader, self.state, self.remarks = folder.reader(), None, []
        before, self.live = (self._reader.seq, self.live), folder.is_live()
        for entry in self._reader.new_entries():
            task = apply(self.state, entry) if self.state else None
            self.state = self.state or begin(entry)
            self.remarks += filter(None, [remark(self.state, entry, task)])
        return before != (self._reader.seq, self.live)

    def watch(self, names: Sequence[str]) -> None:
        found = {}
        if self.folder and self.live:
            with suppress(RametError, OSError):
                found = call(self.folder, p.Watch(tuple(names)), timeout=5)
        self.activities = msgspec.convert(found, dict[str, p.Activity])

    def call(self, request: p.Request) -> Any:
        folder = self.require_folder()
        if not folder.is_live():
            raise RametError(f"Session {folder.id} is not running. /resume continues it.")
        return call(folder, request)

    def begin(self, title: str) -> Session:
        """Start the session at the first need. One that has stopped is resumed only if it was interactive."""
        if self.folder is None:
            self._launch([], {**self.flags, "title": one_line(title)})
        elif not self.folder.is_live() and self.folder.read().interactive:
            self.resume({})
        return self.require_folder().read()

    def resume(self, flags: Mapping[str, str]) -> None:
        folder = self.require_folder()
        if folder.is_live():
            call(folder, p.Change(dict(flags)))
        else:
            self._launch([folder.id], flags)

    def say(self, text: str, goal: e.Goal | None = None) -> None:
        lead = self.begin(text).lead
        if lead is None:
            self.call(p.Spawn({"id": "lead", "prompt": text}, on_tip=True, lead=True, goal=goal))
        else:
            self.call(p.PinGoal(goal) if goal else p.Send(lead.id, text, False))

    def run(self, command: str, *args: str, good: Sequence[int] = (0,)) -> str:
        """One of Ramet's own commands, in a process that goes on if the terminal is closed."""
        return run_apart([*RAMET, command, "--session", self.require_folder().id, *args], self.repo, good)

    def require_folder(self) -> SessionFolder:
        if self.folder is None:
            raise RametError("There is no session yet. Send a message, or use /spawn or /resume.")
        return self.folder

    def _launch(self, args: Sequence[str], flags: Mapping[str, object]) -> None:
        self.folder, supervisor = launch(["preside", *args], self.repo.root, flags)
        assert supervisor.stdin
        supervisor.stdin.close()
        threading.Thread(target=supervisor.wait, daemon=True).start()


def run_apart(argv: Sequence[str], repo: Repository, good: Sequence[int] = (0,)) -> str:
    with tempfile.TemporaryFile() as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        code = subprocess.run(argv, cwd=repo.root, start_new_session=True, **streams).returncode
        output.seek(0)
        text = output.read().decode(errors="replace").strip()
    if code not in good:
        raise RametError(text.removeprefix("ramet: ") or f"It ended with exit code {code}.")
    return text
