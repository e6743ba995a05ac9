"""`ramet export`: a whole session as one JSON document. Its schema is made from the types here."""

import re
from collections.abc import Iterable
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fingerprints import Remembered, secrets_in_environment
from ramet.supervisor.log.fold import fold
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.redact import SHORTEST, redact
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.log.transcript import CommandPrinted, Step
from ramet.supervisor.text import encodable, json_text

E = TypeVar("E")


class Logged(Struct, Generic[E]):
    """One record of a log file."""

    seq: int
    time: float
    event: E


class ExportedAttempt(Struct):
    """`patch` goes from `base` to `commit`, and is null if the repository no longer has them."""

    number: int
    lane: int
    state: State
    base: str
    commit: str | None
    patch: str | None
    usage: e.Usage
    transcript: list[Logged[Step]]


class ExportedTask(Struct):
    id: str
    parent: str | None
    state: State
    reason: str | None
    result: str | None
    usage: e.Usage
    attempts: list[ExportedAttempt]


class Export(Struct, omit_defaults=True):
    """A Ramet session. `exit` is null if it has not stopped, and `commit` if it has no result branch."""

    format: Literal[1]
    session: str
    title: str
    redacted: bool
    exit: int | None
    base: str
    branch: str
    commit: str | None
    usage: e.Usage
    tasks: list[ExportedTask]
    events: list[Logged[e.Event]]
    observers: list[ExportedTask] = []


def schema() -> str:
    return _text({"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Export)})


def export(folder: SessionFolder, repo: Repository | None, *, redacted: bool) -> str:
    entries = list(folder.reader().new_entries())
    session = fold(entries) or folder.read()
    tasks, observers = (
        [_task(folder, repo, task) for task in group] for group in (session.tasks.values(), session.observers.values())
    )
    start, code = session.start, session.stop.exit if session.stop else None
    events = [Logged(entry.seq, entry.time, entry.event) for entry in entries]
    document = msgspec.to_builtins(
        Export(
            1,
            session.id,
            start.title,
            redacted,
            code,
            start.base,
            start.branch,
            session.branch_commit,
            session.usage,
            tasks,
            events,
            observers,
        )
    )
    if redacted:
        for settings in filter(None, (logged["event"].get("settings") for logged in document["events"])):
            _hide_variables(settings)
        document = redact(document, secrets_in_environment(SHORTEST), Remembered(folder).find)
    return _text(document)


def _hide_variables(settings: dict[str, Any]) -> None:
    """Whatever they are called, values that the settings give to variables are likely to be secret."""
    for table in (settings, *settings["mcp_servers"].values(), *settings["agents"].values()):
        if isinstance(env := table.get("env"), dict):
            table["env"] = dict.fromkeys(env, "[redacted]")
        elif env:
            table["env"] = [re.sub("(?s)=.*", "=[redacted]", entry) for entry in env]


def _task(folder: SessionFolder, repo: Repository | None, task: Task) -> ExportedTask:
    return ExportedTask(
        task.id,
        task.parent.id if task.parent else None,
        State.IDLE if task.observer else task.state,
        task.reason,
        task.attempt.result if task.attempt else None,
        task.usage,
        [_attempt(folder, repo, attempt) for attempt in task.attempts],
    )


def _attempt(folder: SessionFolder, repo: Repository | None, attempt: Attempt) -> ExportedAttempt:
    try:
        # Binary files are only named: their encoded content could not be redacted.
        diff = repo.git("diff-tree", "-r", "-M", "--patch", "--full-index", attempt.base, attempt.tip) if repo else None
    except GitError:
        diff = None
    patch = diff.out.decode(errors="replace") if diff else None
    transcript = _joined(folder.transcript_reader(attempt).new_entries())
    return ExportedAttempt(
        attempt.number, attempt.lane, attempt.state, attempt.base, attempt.commit, patch, attempt.usage, transcript
    )


def _joined(entries: Iterable[Entry[Step]]) -> list[Logged[Step]]:
    """A command's output as one record, since a secret may straddle the pieces in which it arrived."""
    steps: list[Logged[Step]] = []
    for entry in entries:
        if steps and isinstance(entry.event, CommandPrinted) and isinstance(steps[-1].event, CommandPrinted):
            steps[-1].event = CommandPrinted(steps[-1].event.text + entry.event.text)
        else:
            steps.append(Logged(entry.seq, entry.time, entry.event))
    return steps


def _text(document: Any) -> str:
    return encodable(json_text(document, indent=1, ensure_ascii=False)) + "\n"
