"""`ramet ps`: the log's state, with what the supervisor and the process table add to it."""

import time
from contextlib import suppress
from typing import Any

import msgspec
from rich.text import Text

from ramet.supervisor.control import protocol
from ramet.supervisor.control.client import NotRunning, call, queued_work
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Task
from ramet.supervisor.settings.choice import BUILT_IN
from ramet.supervisor.text import one_line, size, span
from ramet.supervisor.views import permissions, questions, queue, rows, status, tables
from ramet.supervisor.views.processes import ProcessTable

_IDLE = protocol.Activity(None, ())


class Snapshot:
    """A session at one moment."""

    def __init__(self, folder: SessionFolder) -> None:
        self.live = folder.is_live()
        self.session = folder.read()
        self._activities: dict[str, protocol.Activity] = {}
        queued = protocol.QueuedWork()
        if self.live:
            with suppress(NotRunning):
                answer = call(folder, protocol.Status(), timeout=5)
                self._activities = msgspec.convert(answer, dict[str, protocol.Activity])
                queued = queued_work(folder, timeout=5)
        self._processes = ProcessTable() if self._activities else None
        self.now = time.time() if self.live else self.session.updated
        self.status = status.status(self.session, self.live)
        self.queue = queue.row(self.session, queued, self.now) if self.live else None

    def activity(self, task: Task) -> dict[str, Any]:
        """Return the fields that say what the task is doing, and what it uses."""
        activity = self._activities.get(task.id, _IDLE)
        cpu_seconds = memory_bytes = None
        if self._processes and activity.pids:
            cpu_seconds, memory_bytes = self._processes.measure(activity.pids)
        seconds = task.seconds(self.now)
        return {
            "waiting_on": activity.step or None,
            "seconds": None if seconds is None else round(seconds, 3),
            "node": task.attempt.node if task.attempt else None,
            "pid": activity.pids[0] if activity.pids else None,
            "cpu_seconds": cpu_seconds,
            "memory_bytes": memory_bytes,
        }

    def attempts(self, task: Task) -> list[dict[str, Any]]:
        return [rows.attempt_row(self.session, attempt, self.live, self.now) for attempt in task.attempts]


def report(snapshot: Snapshot) -> dict[str, Any]:
    """Return the JSON that `ramet ps` gives."""
    session = snapshot.session
    tasks = []
    for task in session.tasks.values():
        row = {
            **rows.task_row(session, task, snapshot.live),
            **snapshot.activity(task),
            "overlaps": [{"others": overlap.others, "paths": overlap.paths} for overlap in task.overlaps],
            "attempts": snapshot.attempts(task),
        }
        tasks.append(row)
    return {
        "session": session.id,
        "status": snapshot.status,
        **rows.result(session),
        "tasks": tasks,
        "approvals": [permissions.row(approval) for approval in session.waiting_approvals],
        "questions": [questions.row(question) for question in session.open_questions],
        "queue": snapshot.queue,
        **rows.session_totals(session, snapshot.live),
    }


def print_report(snapshot: Snapshot) -> None:
    """Print a heading, a table, the merge queue, and the open approvals and questions."""
    session = snapshot.session
    running = snapshot.status == "running"
    table = tables.Table("TASK", "STATE", "TIME", "CPU", "MEMORY", "COST", "NODE", "WAITING ON" if running else "NOTE")
    for task in tables.in_tree_order(session):
        _add_task(table, task, snapshot)
    for observer in session.observers.values():
        _add_row(
            table,
            name=Text(observer.id, "dim"),
            state=tables.state_cell(status.observer_state(observer, running)),
            cost=status.spent(observer.usage),
            note=status.observer_note(observer),
        )

    tally = tables.tally(status.shown_state(task, snapshot.live) for task in session.tasks.values())
    heading = f"Session {session.id} ({snapshot.status}): {tally}"
    if spent := status.spent(session.usage):
        heading += f", {spent}"
    console = tables.console()
    console.print(Text(heading, "bold"), soft_wrap=True)
    tables.show(console, table)
    queue_lines = queue.describe(snapshot.queue) if snapshot.queue else []
    if queue_lines:
        console.print(Text("\nMerge queue", "bold"))
        for line in queue_lines:
            console.print(Text(f"  {line}"), soft_wrap=True)
    for note in status.notes_on_tests(session):
        console.print(Text(note, "yellow"), soft_wrap=True)
    for approval in session.waiting_approvals:
        console.print(Text(f"\n{permissions.describe(session, approval)}", "yellow"), soft_wrap=True)
    for question in session.open_questions:
        style = "yellow" if question.asked.to == "user" else ""
        console.print(Text(f"\n{questions.describe(session, question)}", style), soft_wrap=True)


def _add_task(table: tables.Table, task: Task, snapshot: Snapshot) -> None:
    """Add the task's own row, then its warnings, then a row for each lane if it is a race."""
    row = snapshot.activity(task)
    note = (
        row["waiting_on"]
        or status.shown_reason(snapshot.session, task, snapshot.live)
        or status.how_it_landed(task)
        or ""
    )
    _add_row(
        table,
        name=tables.name_cell(task),
        state=tables.state_cell(status.shown_state(task, snapshot.live)),
        seconds=row["seconds"],
        cpu_seconds=row["cpu_seconds"],
        memory_bytes=row["memory_bytes"],
        cost=status.spent(task.usage),
        node=row["node"],
        note=Text(one_line(status.with_round(task, note), 200)),
    )
    if not task.ending:
        for overlap in task.overlaps[-3:]:
            _add_row(table, note=Text(one_line(f"warning: {status.overlap_warning(overlap)}", 200), "yellow"))
    if len(task.lanes) > 1:
        for lane in sorted(task.latest):
            attempts = [attempt for attempt in snapshot.attempts(task) if attempt["attempt"] == lane]
            _add_lane(table, task, lane, attempts)


def _add_lane(table: tables.Table, task: Task, lane: int, attempts: list[dict[str, Any]]) -> None:
    """Add the row for one lane of a race, with what the user needs to compare it with the others."""
    last = attempts[-1]
    used = task.latest[lane].lane_usage
    facts = []
    if last["check"]:
        facts.append(f"check {last['check']}")
    if last["agent"] and last["agent"] != BUILT_IN:
        facts.append(last["agent"])
    if last["model"]:
        facts.append(last["model"])
    if used.input_tokens:
        facts.append(f"{used.tokens:,} tokens")
    if used.cost_usd is not None:
        facts.append(f"${used.cost_usd:.3f}")
    if last["reason"]:
        facts.append(last["reason"])
    indent = "  " * (task.depth + 1)
    _add_row(
        table,
        name=Text(f"{indent}attempt {lane}", "dim"),
        state=tables.state_cell(State(last["state"])),
        seconds=sum(attempt["seconds"] for attempt in attempts),
        cost=status.spent(used),
        node=last["node"],
        note=Text(one_line(", ".join(facts), 200)),
    )


def _add_row(
    table: tables.Table,
    *,
    name: str | Text = "",
    state: str | Text = "",
    seconds: float | None = None,
    cpu_seconds: float | None = None,
    memory_bytes: int | None = None,
    cost: str = "",
    node: str | None = None,
    note: str | Text = "",
) -> None:
    """Add a row in which each cell that is not given stays empty."""
    table.add_row(
        name,
        state,
        "" if seconds is None else span(seconds),
        "" if cpu_seconds is None else span(cpu_seconds),
        "" if memory_bytes is None else size(memory_bytes),
        cost,
        Text(one_line(node)) if node else "",
        note,
    )
