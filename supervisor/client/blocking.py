"""The client for scripts. It holds no state: it reads the session's log, and writes to its control socket."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self

from ramet.supervisor.client import results
from ramet.supervisor.client.lookup import home_of, locate
from ramet.supervisor.client.processes import launch
from ramet.supervisor.client.results import Event, Summary, TaskStatus
from ramet.supervisor.control import protocol
from ramet.supervisor.control.client import NotRunning, call
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.log.fold import apply, begin
from ramet.supervisor.log.follow import POLL_SECONDS, follow
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.records import fields
from ramet.supervisor.log.store import SessionFolder

# For the async client, whose caller may leave while a thread still waits.
caller_left = ContextVar[threading.Event]("caller_left")


class BlockingClient:
    """One session. Get one from `start` or `attach`. Its methods may be called from several threads."""

    def __init__(self, folder: SessionFolder, supervisor: "subprocess.Popen[bytes] | None" = None) -> None:
        self._folder = folder
        self._supervisor = supervisor

    @classmethod
    def start(cls, repository: str | os.PathLike[str] = ".", /, **settings: object) -> Self:
        """Start a session with no tasks, in a process of its own. It stays open until `finish` or `stop`."""
        if not os.path.isdir(repository):
            raise BadInput(f"{os.fspath(repository)} is not a folder. Check the path.")
        return cls(*launch(["serve"], Path(repository).absolute(), settings))

    @classmethod
    def attach(cls, session: str | None = None, repository: str | os.PathLike[str] = ".") -> Self:
        """To a session that is running or has ended; by default, the repository's latest."""
        return cls(locate(Path(repository).absolute(), session))

    @property
    def id(self) -> str:
        return self._folder.id

    def spawn(
        self,
        prompt: str | None = None,
        *,
        command: str | None = None,
        id: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        needs: Sequence[str] = (),
        race: int | Sequence[str] | None = None,
        check: str | None = None,
        review: bool | None = None,
        timeout: float | str | None = None,
        on_tip: bool = False,
        read_only: bool = False,
        output_schema: dict[str, Any] | None = None,
    ) -> str:
        """Add a task, and return its id. With `on_tip` it starts from all that is merged, and not from the base."""
        table = {"prompt": prompt, "command": command, "id": id, "agent": agent, "model": model, "needs": needs}
        more = {
            "race": race,
            "check": check,
            "review": review,
            "timeout": timeout,
            "read_only": read_only,
            "output_schema": output_schema,
        }
        given = {key: value for key, value in (table | more).items() if value is not None}
        return str(call(self._folder, protocol.Spawn(given, on_tip)))

    def send(self, id: str, text: str, *, interrupt: bool = False) -> None:
        if not text.strip():
            raise BadInput("The message is empty. Give some text.")
        call(self._folder, protocol.Send(id, text, interrupt))

    def cancel(self, *ids: str, everything: bool = False) -> list[str]:
        """Returns, once their processes are dead, those that it was not too late for, and their descendants."""
        if not ids and not everything:
            return []
        request = protocol.Cancel(None if everything else ids)
        try:
            return list(call(self._folder, request))
        except NotRunning:
            return [task.id for task in self._decide(request)]

    def merge(self, *ids: str, attempt: int | None = None) -> list[TaskStatus]:
        """Send held work through the queue, and wait for the outcome. Without ids, all that is held."""
        return self._decide(protocol.Merge(ids or None, attempt))

    def discard(self, *ids: str) -> list[TaskStatus]:
        return self._decide(protocol.Discard(ids))

    def wait(self, *ids: str, timeout: float | None = None) -> list[TaskStatus]:
        """Until these tasks, or all, have ended or need the user, or the time is up. Returns how they stand."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        for session, live in follow(self._folder):
            _require_a_caller()
            tasks = [*map(session.task, ids or session.tasks)]
            if not live or time.monotonic() >= deadline or all(results.at_rest(session, task) for task in tasks):
                break
        return [results.status(session, task, live) for task in tasks]

    def tasks(self) -> list[TaskStatus]:
        return self.wait(timeout=0)

    def diff(self, id: str | None = None) -> str:
        """A task's edits so far, or all that has been merged."""
        from ramet.supervisor.views import diff

        return diff.patch(home_of(self._folder), *diff.ends(self._folder, id, None), stat=False).decode(
            errors="replace"
        )

    def events(self) -> Iterator[Event]:
        """Every record from the first, as it is written, until the session stops."""
        for batch in self._batches():
            yield from batch
            time.sleep(0 if batch else POLL_SECONDS)

    def finish(self) -> Summary:
        """Say that no more tasks will come, and wait for the session to stop."""
        if self._supervisor and self._supervisor.stdin:
            with suppress(BrokenPipeError, ValueError):
                self._supervisor.stdin.write(b".")
        for session, _ in follow(self._folder):  # noqa: B007
            _require_a_caller()
        self.stop()
        if not session.stop:
            raise RametError(f"The supervisor of session {self.id} died. `ramet resume` continues it.")
        return results.summary(session)

    def stop(self) -> None:
        """End a session that this client started. Unfinished work is saved, for `ramet resume`."""
        if self._supervisor and self._supervisor.stdin:
            # Closing is not enough: a fork of this process may hold the pipe too.
            with suppress(BrokenPipeError, ValueError), self._supervisor.stdin as lifeline:
                lifeline.write(b"!")
            self._supervisor.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if self._supervisor and kind is None:
                self.finish()
        finally:
            self.stop()

    def _decide(self, request: protocol.Decision) -> list[TaskStatus]:
        from ramet.supervisor.client.decisions import carry_out

        session, tasks = carry_out(home_of(self._folder), self._folder, request)
        return [results.status(session, task, self._folder.is_live()) for task in tasks]

    def _batches(self) -> Iterator[list[Event]]:
        """What is new at each look, which may be nothing."""
        reader, live = self._folder.reader(), True
        session: Session | None = None
        while live:
            live, batch = self._folder.is_live(), []
            for entry in reader.new_entries():
                task = apply(session, entry) if session else None
                session = session or begin(entry)
                record = fields(entry)
                about = results.status(session, task, True) if task and not task.observer else None
                head = {name: record.pop(name) for name in ("seq", "time", "type")}
                batch.append(Event(task=about, fields=record, **head))
            yield batch


def _require_a_caller() -> None:
    if (left := caller_left.get(None)) and left.is_set():
        raise RametError("The wait was cancelled.")
