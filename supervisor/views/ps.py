"""`ramet ps`: the log's state, with what the supervisor and the process table add to it."""

import time
from contextlib import suppress
from typing import Any

import msgspec
from rich.text import Text

from ramet.supervisor.control import protocol
from ramet.supervisor.control.client import NotRunning, call
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Task
from ramet.supervisor.settings.choice import BUILT_IN
from ramet.supervisor.text import one_line, size, span
from ramet.supervisor.views import consent, rows, status, tables
from ramet.supervisor.views.processes import ProcessTable


def report(folder: SessionFolder) -> tuple[Session, dict[str, Any]]:
    live = folder.is_live()
    session = folder.read()
    activities: dict[str, protocol.Activity] = {}
    if live:
        with suppress(NotRunning):
            activities = msgspec.convert(call(folder, protocol.Status(), timeout=5), dict[str, protocol.Activity])
    processes = ProcessTable() if activities else None
    now = time.time() if live else session.updated
    tasks = []
    for task in session.tasks.values():
        activity = activities.get(task.id, protocol.Activity(None, ()))
        cpu, memory = processes.measure(activity.pids) if processes and activity.pids else (None, None)
        seconds = task.seconds(now)
        tasks.append(
            rows.task_row(session, task, live)
            | {
                "waiting_on": activity.step or None,
                "seconds": None if seconds is None else round(seconds, 3),
                "node": task.attempt and task.attempt.node,
                "pid": activity.pids[0] if activity.pids else None,
                "cpu_seconds": cpu,
                "memory_bytes": memory,
                "overlaps": [{"others": found.others, "paths": found.paths} for found in task.overlaps],
                "attempts": [rows.attempt_row(session, attempt, live, now) for attempt in task.attempts],
            }
        )
    return session, {
        "session": session.id,
        "status": status.status(session, live),
        **rows.result(session),
        "tasks": tasks,
        "approvals": list(map(consent.row, session.waiting_approvals)),
        **rows.accounts(session, live),
    }


def print_report(session: Session, found: dict[str, Any]) -> None:
    by_id = {row["id"]: row for row in found["tasks"]}
    table = tables.Table(
        "TASK",
        "STATE",
        "TIME",
        "CPU",
        "MEMORY",
        "COST",
        "NODE",
        "WAITING ON" if found["status"] == "running" else "NOTE",
    )
    for task in tables.in_tree_order(session):
        row = by_id[task.id]
        table.add_row(
            tables.name_cell(task),
            tables.state_cell(State(row["state"])),
            *("" if row[key] is None else span(row[key]) for key in ("seconds", "cpu_seconds")),
            "" if row["memory_bytes"] is None else size(row["memory_bytes"]),
            status.spent(task.usage),
            Text(one_line(row["node"] or "")),
            Text(one_line(row["waiting_on"] or row["reason"] or status.story(task) or "", 200)),
        )
        if not task.ending:
            for overlap in task.overlaps[-3:]:
                table.add_row(*[""] * 7, Text(one_line(f"warning: {status.overlap_warning(overlap)}", 200), "yellow"))
        for lane in sorted(task.latest) if len(task.lanes) > 1 else ():
            _add_lane(table, task, [attempt for attempt in row["attempts"] if attempt["attempt"] == lane])
    for observer in session.observers.values():
        state = tables.state_cell(status.observer_state(observer, found["status"] == "running"))
        table.add_row(
            Text(observer.id, "dim"),
            state,
            "",
            "",
            "",
            status.spent(observer.usage),
            "",
            status.observer_note(observer),
        )
    console = tables.console()
    states = tables.tally(State(row["state"]) for row in found["tasks"])
    states += f", {status.spent(session.usage)}" if status.spent(session.usage) else ""
    console.print(Text(f"Session {session.id} ({found['status']}): {states}", "bold"), soft_wrap=True)
    tables.show(console, table)
    for approval in session.waiting_approvals:
        console.print(Text(f"\n{consent.describe(session, approval)}", "yellow"), soft_wrap=True)


def _add_lane(table: tables.Table, task: Task, attempts: list[dict[str, Any]]) -> None:
    """One line of a race, with what the user needs to compare it with the others."""
    last = attempts[-1]
    used = task.latest[last["attempt"]].lane_usage
    tokens = f"{used.tokens:,} tokens" if used.input_tokens else None
    facts = (
        last["agent"] != BUILT_IN and last["agent"],
        last["model"],
        tokens,
        None if used.cost_usd is None else f"${used.cost_usd:.3f}",
        last["reason"],
    )
    name, seconds = (
        "  " * (task.depth + 1) + f"attempt {last['attempt']}",
        sum(attempt["seconds"] for attempt in attempts),
    )
    table.add_row(
        Text(name, "dim"),
        tables.state_cell(State(last["state"])),
        span(seconds),
        "",
        "",
        status.spent(used),
        Text(one_line(last["node"] or "")),
        Text(one_line(", ".join(filter(None, facts)), 200)),
    )
