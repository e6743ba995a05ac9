"""A running session's output: progress on standard error, and data on standard output."""

import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import trio
from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Approval, Task
from ramet.supervisor.merge.apply import Applied
from ramet.supervisor.text import count, json_text, one_line, plain, span
from ramet.supervisor.views import consent, rows, status, tables
from ramet.supervisor.views.summary import print_summary

_FRAME_SECONDS = 0.2
# Who gets a row when there are more tasks than the screen has rows.
_URGENCY = {
    state: rank
    for rank, state in enumerate(
        [State.REVIEW, State.WAITING, State.RUNNING, State.PAUSED, State.MERGING, State.QUEUED]
    )
}


class Presenter:
    """A thread does the writing, so a stalled or closed terminal or pipe never holds up the session."""

    def __init__(self, as_json: bool, *, progress: bool = True, closing: bool = True) -> None:
        self._as_json = as_json
        self._progress = progress
        self._closing = closing
        self._errors = tables.console(stderr=True)
        self._output = tables.console()
        for console in (self._errors, self._output):
            console.on_broken_pipe = _hang_up  # type: ignore[method-assign]
        self._live = Live(
            console=self._errors, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        # JSON lines on the same screen would tear a live table.
        self._animated = closing and self._errors.is_interactive and not (as_json and sys.stdout.isatty())
        self._session: Session | None = None
        self._shown: dict[Task, State] = {}
        self._said: set[str] = set()
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, daemon=True)

    @classmethod
    def progress_only(cls) -> "Presenter":
        """For a command that prints its own result."""
        return cls(False, closing=False)

    @classmethod
    def silent(cls) -> "Presenter":
        return cls(False, progress=False, closing=False)

    def begin(self, session: Session) -> None:
        self._session = session
        self._shown = {task: task.state for task in session.tasks.values()}
        self._thread.start()
        self._emit({"type": "session_started", "session": session.id})
        if self._closing:
            done = len(session.tasks) - len(session.unfinished)
            tasks = count(len(session.tasks), "task") + (f" ({done} ended)" if done else "")
            start = session.start
            place = (
                f"in {start.repository}" if start.in_place else f"from {start.base[:12]}, merging into {start.branch}"
            )
            self.say(f"Session {session.id}: {tasks} {place}")
        if session.settings.no_sandbox:
            self._notice("There is no sandbox (--no-sandbox): children can read, change and reach all that you can.")
        for approval in session.waiting_approvals:
            self._ask(approval)
        if self._animated:
            self._jobs.put(self._live.start)

    def event(self, event: e.Event, task: Task | None) -> None:
        assert self._session
        if isinstance(event, e.Noticed):
            self._notice(event.text)
        elif isinstance(event, e.ApprovalAsked) and event.waits:
            self._ask(self._session.approvals[event.approval])
        elif (
            isinstance(event, e.ApprovalDecided)
            and not event.allowed
            and not self._session.approvals[event.approval].asked.plan
        ):
            self._denied(task, consent.denied_call(self._session.approvals[event.approval]))
        elif isinstance(event, e.AccessDenied):
            self._denied(task, consent.denied_access(event))
        elif isinstance(event, e.WorkFlagged) and task:
            self._emit({"type": "flagged", "id": task.id, "paths": event.paths})
            self.say(f"{task.id}: {one_line(consent.flag_warning(event.paths), 600)}", "yellow")
        elif isinstance(event, e.OverlapFound):
            self._emit({"type": "overlap", "id": event.task, "others": event.others, "paths": event.paths})
            if not self._animated:
                self.say(f"{event.task}: {status.overlap_warning(event)}", "yellow")
        elif isinstance(event, e.GoalAudited):
            self._emit({"type": "audit", "met": event.met, "reason": event.reason, "weakened": event.weakened})
        elif task and not task.observer and task.state is not self._shown.get(task, State.QUEUED):
            self._shown[task] = task.state
            parent = task.parent.id if task.parent else None
            self._emit(
                {"type": "task", "id": task.id, "parent": parent, "state": task.state.value, "reason": task.reason}
            )
            if not self._animated:
                reason = f" ({one_line(task.reason.splitlines()[0].rstrip(':'), 200)})" if task.reason else ""
                self.say(f"[{span(time.time() - self._session.started):>6}] {task.id}: {task.state}{reason}")

    def _notice(self, text: str) -> None:
        self._emit({"type": "notice", "text": text})
        self.say(text.replace("\n", "\n  | "), "yellow")

    def _ask(self, approval: Approval) -> None:
        assert self._session
        self._emit({"type": "approval", **consent.row(approval)})
        self.say(consent.describe(self._session, approval), "yellow")

    def _denied(self, task: Task | None, text: str) -> None:
        self._emit({"type": "denied", "id": task and task.id, "text": text})
        if text not in self._said:
            self._said.add(text)
            self.say(f"{task.id if task else 'The check'}: {one_line(text, 1000)}", "yellow")

    def say(self, text: str, style: str = "") -> None:
        if self._progress:
            self._jobs.put(lambda: self._errors.print(Text(plain(text), style), soft_wrap=True))

    async def animate(self, step: Callable[[Task], str | None]) -> None:
        while self._animated:
            if self._jobs.empty():
                self._draw(self._frame(step))
            await trio.sleep(_FRAME_SECONDS)

    def end(self, session: Session, applied: Applied | None) -> None:
        """Blocks until everything is written."""
        if self._session is None:
            self.begin(session)
        self._jobs.put(self._live.stop)
        self._emit(rows.summary(session))
        if self._closing:
            self._jobs.put(lambda: print_summary(self._errors if self._as_json else self._output, session, applied))
        elif session.stop and session.stop.reason:
            self.say(session.stop.reason, "yellow")
        self._jobs.put(None)
        self._thread.join()

    def _draw(self, frame: RenderableType) -> None:
        self._jobs.put(lambda: self._live.update(frame, refresh=True))

    def _frame(self, step: Callable[[Task], str | None]) -> RenderableType:
        assert self._session
        now = time.time()
        tasks = list(tables.in_tree_order(self._session))
        room = max(self._errors.height - 5, 3)
        chosen = set(sorted(tasks, key=lambda task: _URGENCY.get(task.state, len(_URGENCY)))[:room])
        table = tables.Table("TASK", "STATE", "TIME", "COST", "WAITING ON")
        for task in filter(chosen.__contains__, tasks):
            seconds = task.seconds(now)
            note = (None if task.ending else step(task)) or task.reason or ""
            if task.overlaps and task.state is State.RUNNING:
                note = f"({status.overlap_warning(task.overlaps[-1])}) {note}"
            table.add_row(
                tables.name_cell(task),
                tables.state_cell(task.state),
                span(int(seconds)) if seconds else "",
                status.spent(task.usage),
                Text(one_line(note, 200), "dim"),
            )
        footer = (
            f"{tables.tally(task.state for task in tasks)} after {span(int(now - self._session.started))}. "
            "Ctrl-C saves all work and stops."
        )
        return Group(table.text(self._errors.width), Text(footer, "bold"))

    def _emit(self, record: dict[str, object]) -> None:
        if self._as_json:
            line = json_text(record)
            self._jobs.put(lambda: print(line, flush=True))

    def _write(self) -> None:
        while job := self._jobs.get():
            with suppress(OSError):
                job()
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                # Or Python would try again as it exits, and change the exit code.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _hang_up() -> None:
    """Rich would exit the program."""
    raise BrokenPipeError
