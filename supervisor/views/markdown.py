"""Tasks as GitHub's Markdown. Their text is always code there, so it can link, mention or close nothing."""

import re
from collections.abc import Sequence

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.redact import without_secrets
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import clipped, one_line, plain
from ramet.supervisor.views import consent, status, tables

_MAX_ROWS = 200


def report(session: Session, tasks: Sequence[Task], opening: Sequence[str], room: int, *, states: bool = True) -> str:
    """Those that did not land come first. What does not fit into `room` bytes is left out whole."""
    ordered = sorted(tasks, key=lambda task: task.ok)
    parts = [*opening, *[tables.tally(status.shown_state(task, False) for task in tasks).capitalize() + "."] * states]
    if flagged := sorted({path for task in tasks for path in consent.flagged(task)}):
        parts.append(
            f"These files can run outside any sandbox, so read them first: {', '.join(map(code, flagged[:20]))}"
        )
    table = ["| Task | State | Cost |", "|---|---|---|"]
    for task in ordered[:_MAX_ROWS]:
        name = code(task.id).replace("\\", "\u29f5").replace("|", "\\|")  # a backslash would undo the escape of a bar
        table.append(
            f"| {name} | {status.shown_state(task, False)} | {status.spent(task.usage).replace('<', '&lt;')} |"
        )
    parts += ["\n".join(table)] * (len(tasks) > 1)
    room -= sum(len(part.encode()) + 2 for part in parts) + 100
    for number, task in enumerate(ordered):
        section = _section(session, task, states)
        if (room := room - len(section.encode()) - 2) < 0:
            parts.append(f"The other {len(ordered) - number} are left out, for length.")
            break
        parts.append(section)
    return "\n\n".join(parts) + "\n"


def signature(session: Session) -> str:
    """How a pull request begins."""
    check = session.settings.check
    checked = f"{code(check)} passed on it." if check else "No check was configured, so it is untested."
    return f"Made by Ramet, in session {session.id}. {checked}"


def code(text: str) -> str:
    line = one_line(without_secrets(text), 120)
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"`{line}`"


def _section(session: Session, task: Task, states: bool) -> str:
    texts = {
        "Asked": task.spec.objective,
        "Reason": status.shown_reason(session, task, False) if states else None,
        "Pull request": task.pull_request and task.pull_request.url,
        "Result": task.attempt and task.attempt.result,
    }
    blocks = (f"{label}:\n\n{_block(text)}" for label, text in texts.items() if text and text.strip())
    return "\n\n".join([f"### {code(task.id)}" + f": {status.shown_state(task, False)}" * states, *blocks])


def _block(text: str) -> str:
    body = clipped(plain(without_secrets(text)).strip(), 1000)
    ticks = _ticks(body, 3)
    return f"{ticks}text\n{body}\n{ticks}"


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, *(len(run) + 1 for run in re.findall("`*", text)))
