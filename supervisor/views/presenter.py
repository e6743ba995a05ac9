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
from ramet.supervisor.log.task import Approval, Question, Task
from ramet.supervisor.merge.applied import Applied
from ramet.supervisor.text import count, json_text, one_line, plain, span
from ramet.supervisor.views import causes, permissions, questions, rows, status, tables
from ramet.supervisor.views.revision import Report
from ramet.supervisor.views.summary import print_summary

_FRAME_SECONDS = 0.2
# When there are more tasks than the screen has rows, those in the earlier of these states get the rows.
_URGENT_STATES = (State.REVIEW, State.WAITING, State.RUNNING, State.PAUSED, State.MERGING, State.QUEUED)
_URGENCY = {state: rank for rank, state in enumerate(_URGENT_STATES)}


class Presenter:
    """The printer of a running session's progress, JSON events and summary.

    A thread does the writing, so a stalled or closed terminal or pipe never holds up the session.
    """

    def __init__(self, as_json: bool, *, progress: bool = True, closing: bool = True) -> None:
        """`progress` turns on the lines on standard error, and `closing` the first line, live table and summary."""
        self._as_json = as_json
        self._progress = progress
        self._closing = closing
        self._errors = tables.console(stderr=True)
        self._output = tables.console()
        for console in (self._errors, self._output):
            console.on_broken_pipe = _raise_broken_pipe  # type: ignore[method-assign]
        self._live = Live(
            console=self._errors, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        # JSON lines on the same screen would tear a live table.
        self._animated = closing and self._errors.is_interactive and not (as_json and sys.stdout.isatty())
        self._session: Session | None = None
        self._shown_states: dict[Task, State] = {}
        self._shown_denials: set[str] = set()
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run_jobs, daemon=True)

    @classmethod
    def progress_only(cls) -> "Presenter":
        """Return a presenter for a command that prints its own result."""
        return cls(as_json=False, closing=False)

    @classmethod
    def silent(cls) -> "Presenter":
        """Return a presenter that prints nothing."""
        return cls(as_json=False, progress=False, closing=False)

    def begin(self, session: Session, report: Report | None = None) -> None:
        """Announce a session that has just started or resumed, and what has become of its task file's tasks."""
        self._session = session
        self._shown_states = {task: task.state for task in session.tasks.values()}
        self._thread.start()
        self._emit({"type": "session_started", "session": session.id})
        if report:
            self._emit(report.record)
            self.say("\n".join(report.lines))
        if self._closing:
            self.say(_opening_line(session))
        if session.settings.no_sandbox:
            self._show_notice(
                "There is no sandbox (--no-sandbox): children can read, change and reach all that you can."
            )
        for approval in session.waiting_approvals:
            self._show_approval(approval)
        for question in session.open_questions:
            self._show_question(question)
        if self._animated:
            self._jobs.put(self._live.start)

    def event(self, event: e.Event, task: Task | None) -> None:
        """Show an event that has just been applied to the session. `task` is the one that it concerns."""
        assert self._session
        approvals = self._session.approvals
        match event:
            case e.Noticed():
                self._show_notice(event.text)
            case e.ApprovalAsked(waits=True):
                self._show_approval(approvals[event.approval])
            case e.ApprovalDecided(allowed=False) if not approvals[event.approval].asked.plan:
                self._show_denial(task, permissions.denied_call(approvals[event.approval]))
            case e.QuestionAsked():
                self._show_question(self._session.questions[event.question])
            case e.QuestionWithdrawn():
                self._show_outcome(self._session.questions[event.question])
            case e.MessageSent() if event.answers:
                for number in event.answers:
                    self._show_outcome(self._session.questions[number])
            case e.AccessDenied():
                self._show_denial(task, permissions.denied_access(event))
            case e.WorkFlagged() if task:
                self._emit({"type": "flagged", "id": task.id, "paths": event.paths})
                self.say(f"{task.id}: {one_line(permissions.flag_warning(event.paths), 600)}", "yellow")
            case e.OverlapFound():
                self._emit({"type": "overlap", "id": event.task, "others": event.others, "paths": event.paths})
                if not self._animated:
                    self.say(f"{event.task}: {status.overlap_warning(event)}", "yellow")
            case e.WorkRequeued():
                for requeued in event.attempts:
                    self._show_state_if_changed(self._session.attempts[requeued.attempt].task)
            case e.RoundJudged() if task:
                self._show_round(task, event)
            case e.GoalAudited():
                self._emit({"type": "audit", "met": event.met, "reason": event.reason, "weakened": event.weakened})
            case _ if task and self._session.tasks.get(task.id) is task:  # it is no observer, and was not replaced
                self._show_state_if_changed(task)

    def _show_state_if_changed(self, task: Task) -> None:
        assert self._session
        if task.state is self._shown_states.get(task, State.QUEUED):
            return
        self._shown_states[task] = task.state
        parent = task.parent.id if task.parent else None
        line_for_scripts = {"type": "task", "id": task.id, "parent": parent, "state": task.state.value}
        self._emit({**line_for_scripts, "reason": task.reason, "cause": causes.cause(self._session, task)})
        if self._animated:
            return
        elapsed = span(time.time() - self._session.started)
        line = f"[{elapsed:>6}] {task.id}: {task.state}"
        if task.reason:
            first_line = task.reason.splitlines()[0].rstrip(":")
            line += f" ({one_line(first_line, 200)})"
        self.say(line)

    def _show_round(self, task: Task, verdict: e.RoundJudged) -> None:
        number = task.round - 1 if verdict.again else task.round
        self._emit({"type": "round", "id": task.id, "round": number, "passed": verdict.passed})
        if not self._animated:
            outcome = "passes" if verdict.passed else "fails"
            self.say(f"{task.id}: after round {number}, `{one_line(task.spec.until or '')}` {outcome}")
        self._show_state_if_changed(task)

    def _show_notice(self, text: str) -> None:
        self._emit({"type": "notice", "text": text})
        self.say(text.replace("\n", "\n  | "), "yellow")

    def _show_approval(self, approval: Approval) -> None:
        assert self._session
        self._emit({"type": "approval", **permissions.row(approval)})
        self.say(permissions.describe(self._session, approval), "yellow")

    def _show_question(self, question: Question) -> None:
        assert self._session
        self._emit({"type": "question", **questions.row(question), "waits": question.open})
        if question.asked.to == "user":
            self.say(questions.describe(self._session, question), "yellow")
        else:
            self.say(f"{questions.heading(question)}: {one_line(question.asked.text, 300)}")

    def _show_outcome(self, question: Question) -> None:
        self._emit({"type": "answer", **questions.outcome_row(question)})
        if question.answer:
            self.say(f"{questions.asker(question)} has its answer: {one_line(question.answer.text, 300)}")
        else:
            self.say(f"{questions.asker(question)} gets no answer. {questions.why_unanswered(question)}", "yellow")

    def _show_denial(self, task: Task | None, text: str) -> None:
        self._emit({"type": "denied", "id": task.id if task else None, "text": text})
        if text not in self._shown_denials:
            self._shown_denials.add(text)
            subject = task.id if task else "The check"
            self.say(f"{subject}: {one_line(text, 1000)}", "yellow")

    def say(self, text: str, style: str = "") -> None:
        """Print a line of progress on standard error."""
        if self._progress:
            self._jobs.put(lambda: self._errors.print(Text(plain(text), style), soft_wrap=True))

    async def animate(self, step: Callable[[Task], str | None]) -> None:
        """Redraw the live table, if there is one, until cancelled. `step` says what a task is waiting on."""
        while self._animated:
            if self._jobs.empty():
                self._draw(self._frame(step))
            await trio.sleep(_FRAME_SECONDS)

    def end(self, session: Session, applied: Applied | None) -> None:
        """Print the summary, and block until everything is written."""
        if self._session is None:
            self.begin(session)
        self._jobs.put(self._live.stop)
        self._emit(rows.summary(session))
        if self._closing:
            console = self._errors if self._as_json else self._output
            self._jobs.put(lambda: print_summary(console, session, applied))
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
        by_urgency = sorted(tasks, key=lambda task: _URGENCY.get(task.state, len(_URGENCY)))
        shown = set(by_urgency[:room])
        table = tables.Table("TASK", "STATE", "TIME", "COST", "WAITING ON")
        for task in tasks:
            if task in shown:
                seconds = task.seconds(now)
                table.add_row(
                    tables.name_cell(task),
                    tables.state_cell(task.state),
                    span(int(seconds)) if seconds else "",
                    status.spent(task.usage),
                    Text(one_line(_live_note(task, step), 200), "dim"),
                )
        tally = tables.tally(task.state for task in tasks)
        elapsed = span(int(now - self._session.started))
        footer = f"{tally} after {elapsed}. Ctrl-C saves all work and stops."
        return Group(table.text(self._errors.width), Text(footer, "bold"))

    def _emit(self, record: dict[str, object]) -> None:
        """Print a line of JSON on standard output, if JSON was asked for."""
        if self._as_json:
            line = json_text(record)
            self._jobs.put(lambda: print(line, flush=True))

    def _run_jobs(self) -> None:
        while job := self._jobs.get():
            with suppress(OSError):
                job()
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                # Otherwise Python would try to flush again as it exits, and change the exit code.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _opening_line(session: Session) -> str:
    tasks = count(len(session.tasks), "task")
    ended = len(session.tasks) - len(session.unfinished)
    if ended:
        tasks += f" ({ended} ended)"
    start = session.start
    if start.in_place:
        return f"Session {session.id}: {tasks} in {start.repository}"
    if session.settings.pr_each:
        return f"Session {session.id}: {tasks} from {start.base[:12]}, with a pull request for each"
    return f"Session {session.id}: {tasks} from {start.base[:12]}, merging into {start.branch}"


def _live_note(task: Task, step: Callable[[Task], str | None]) -> str:
    waiting_on = None if task.ending else step(task)
    note = status.with_round(task, waiting_on or task.reason or "")
    if task.overlaps and task.state is State.RUNNING:
        return f"({status.overlap_warning(task.overlaps[-1])}) {note}"
    return note


def _raise_broken_pipe() -> None:
    """Replace Rich's own handler of a broken pipe, which would exit the program."""
    raise BrokenPipeError
