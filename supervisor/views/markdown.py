"""Tasks as GitHub's Markdown. Their text is always code there, so it can link, mention or close nothing."""

import re
from collections.abc import Sequence

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.redact import without_secrets
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import clipped, listing, one_line, plain
from ramet.supervisor.views import permissions, pull_requests, status, tables

_MAX_ROWS = 200
_MAX_FLAGGED_PATHS = 20
_MAX_TESTS = 20
_MAX_LEFT_TO_PEOPLE = 40
_BYTES_FOR_LAST_NOTE = 100


def report(session: Session, tasks: Sequence[Task], opening: Sequence[str], room: int) -> str:
    """Return a report on the tasks that begins with the paragraphs of `opening`.

    Tasks that did not land come first. A task's section that does not fit into `room` bytes is left out whole.
    """
    ordered = sorted(tasks, key=lambda task: task.ok)
    parts = list(opening)
    tally = tables.tally(status.shown_state(task, live=False) for task in tasks)
    parts.append(f"{tally.capitalize()}.")
    flagged = sorted({path for task in tasks for path in permissions.flagged(task)})
    if flagged:
        paths = ", ".join(code(path) for path in flagged[:_MAX_FLAGGED_PATHS])
        parts.append(f"These files can act outside any sandbox, so read them first: {paths}")
    if session.known_failures:
        parts.append(f"Known failures, for which no task is blamed: {_tests(session.known_failures)}")
    if session.flaky:
        parts.append(f"Flaky tests, which both failed and passed on one tree: {_tests(session.flaky)}")
    for left in pull_requests.left_to_people(session)[:_MAX_LEFT_TO_PEOPLE]:
        parts.append(f"{code(left.url, 300)} needs a person: {code(left.reason, 300)}")
    if len(tasks) > 1:
        parts.append(_table(ordered[:_MAX_ROWS]))

    room -= sum(_paragraph_bytes(part) for part in parts) + _BYTES_FOR_LAST_NOTE
    for number, task in enumerate(ordered):
        section = _section(session, task)
        room -= _paragraph_bytes(section)
        if room < 0:
            parts.append(f"The other {len(ordered) - number} are left out, for length.")
            break
        parts.append(section)
    return "\n\n".join(parts) + "\n"


def code(text: str, width: int = 120) -> str:
    """Return `text` as one short line of inline code."""
    line = one_line(without_secrets(text), width)
    if line and "`" not in line:
        return f"`{line}`"
    fence = _fence(line, shortest=1)
    return f"{fence} {line} {fence}"


def _tests(names: Sequence[str]) -> str:
    return listing([code(name) for name in names], _MAX_TESTS)


def _paragraph_bytes(paragraph: str) -> int:
    return len(paragraph.encode()) + len("\n\n")


def _table(tasks: Sequence[Task]) -> str:
    lines = ["| Task | State | Cost |", "|---|---|---|"]
    for task in tasks:
        # A backslash would undo the escape of a bar, so a character that looks like one takes its place.
        name = code(task.id).replace("\\", "\u29f5").replace("|", "\\|")
        cost = status.spent(task.usage).replace("<", "&lt;")
        lines.append(f"| {name} | {status.shown_state(task, live=False)} | {cost} |")
    return "\n".join(lines)


def _section(session: Session, task: Task) -> str:
    heading = f"### {code(task.id)}: {status.shown_state(task, live=False)}"
    texts = {
        "Asked": task.spec.objective,
        "Reason": status.shown_reason(session, task, live=False),
        "Failed tests": "\n".join(status.failed_tests(task)),
        "Pull request": task.pull_request.url if task.pull_request else None,
        "Result": task.report,
        "The reviewer's remarks": task.attempt.remarks if task.attempt else None,
    }
    parts = [heading]
    for label, text in texts.items():
        if text and text.strip():
            parts.append(f"{label}:\n\n{code_block(text)}")
    return "\n\n".join(parts)


def code_block(text: str) -> str:
    """Return `text` as a block of code, without its middle if it is long."""
    body = clipped(plain(without_secrets(text)).strip(), 1000)
    fence = _fence(body, shortest=3)
    return f"{fence}text\n{body}\n{fence}"


def _fence(text: str, *, shortest: int) -> str:
    """Return a run of backticks that is longer than any in `text`."""
    longest = max((len(run) for run in re.findall("`+", text)), default=0)
    return "`" * max(shortest, longest + 1)
