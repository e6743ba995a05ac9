"""`ramet export`: a whole session as one JSON document. Its schema is made from the types here."""

import re
from collections.abc import Iterable
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from ramet.supervisor.git.command import GitError, TooMuchOutput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fingerprints import Remembered, secrets_in_environment
from ramet.supervisor.log.follow import Follower
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.redact import SHORTEST, redact
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.log.transcript import CommandPrinted, Step
from ramet.supervisor.text import encodable, json_text
from ramet.supervisor.views.diff import too_large

E = TypeVar("E")

# The docstrings of the classes below are published, as the descriptions in docs/export.schema.json.


class Logged(Struct, Generic[E]):
    """One record of a log file."""

    seq: int
    time: float
    event: E


class ExportedAttempt(Struct, omit_defaults=True):
    """`patch` goes from `base` to `commit`, and is null if the repository no longer has them.

    It is also null if it is too large, and `patch_omitted` then says how to get it.
    `damage` is there only if the transcript stops at a record that cannot be read.
    """

    number: int
    lane: int
    state: State
    base: str
    commit: str | None
    patch: str | None
    usage: e.Usage
    transcript: list[Logged[Step]]
    damage: str | None = None
    patch_omitted: str | None = None


class ExportedTask(Struct):
    id: str
    parent: str | None
    state: State
    reason: str | None
    result: str | None
    usage: e.Usage
    attempts: list[ExportedAttempt]


class Export(Struct, omit_defaults=True):
    """A Ramet session. `exit` is null if it has not stopped, and `commit` if it has no result branch.

    `replaced` holds the earlier selves of the tasks that were started afresh after their task file changed.
    """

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
    replaced: list[ExportedTask] = []


def schema() -> str:
    """Return the JSON Schema of an export."""
    return _to_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Export)})


def export(folder: SessionFolder, repo: Repository | None, *, redacted: bool) -> str:
    """Return the session as JSON text. Without `repo`, it has no patches."""
    follower = Follower(folder)
    entries = [entry for entry, _ in follower.poll()]
    session = follower.require_session()
    exported = Export(
        format=1,
        session=session.id,
        title=session.start.title,
        redacted=redacted,
        exit=session.stop.exit if session.stop else None,
        base=session.start.base,
        branch=session.start.branch,
        commit=session.branch_commit,
        usage=session.usage,
        tasks=[_export_task(folder, repo, task) for task in session.tasks.values()],
        events=[Logged(entry.seq, entry.time, entry.event) for entry in entries],
        observers=[_export_task(folder, repo, observer) for observer in session.observers.values()],
        replaced=[_export_task(folder, repo, task) for task in session.replaced],
    )
    document = msgspec.to_builtins(exported)
    if redacted:
        for logged in document["events"]:
            if settings := logged["event"].get("settings"):
                _hide_variables(settings)
        document = redact(document, secrets_in_environment(SHORTEST), Remembered(folder).find)
    return _to_json(document)


def _hide_variables(settings: dict[str, Any]) -> None:
    """Redact the values that the settings give to variables, which are likely to be secret whatever they are called."""
    for table in (settings, *settings["mcp_servers"].values(), *settings["agents"].values()):
        env = table.get("env")
        if isinstance(env, dict):
            table["env"] = dict.fromkeys(env, "[redacted]")
        elif env:
            table["env"] = [re.sub("(?s)=.*", "=[redacted]", entry) for entry in env]


def _export_task(folder: SessionFolder, repo: Repository | None, task: Task) -> ExportedTask:
    return ExportedTask(
        id=task.id,
        parent=task.parent.id if task.parent else None,
        state=State.IDLE if task.observer else task.state,
        reason=task.reason,
        result=task.report,
        usage=task.usage,
        attempts=[_export_attempt(folder, repo, attempt) for attempt in task.attempts],
    )


def _export_attempt(folder: SessionFolder, repo: Repository | None, attempt: Attempt) -> ExportedAttempt:
    reader = folder.transcript_reader(attempt)
    transcript = _join_output(reader.intact_entries())
    patch = omitted = None
    try:
        patch = _patch(repo, attempt) if repo else None
    except TooMuchOutput as error:
        omitted = too_large(error, attempt.base, attempt.tip)
    return ExportedAttempt(
        number=attempt.number,
        lane=attempt.lane,
        state=attempt.state,
        base=attempt.base,
        commit=attempt.commit,
        patch=patch,
        usage=attempt.usage,
        transcript=transcript,
        damage=reader.damage,
        patch_omitted=omitted,
    )


def _patch(repo: Repository, attempt: Attempt) -> str | None:
    """Return the attempt's patch, or None if the repository no longer has its commits."""
    try:
        # Binary files are only named: their encoded content could not be redacted.
        diff = repo.git("diff-tree", "-r", "-M", "--patch", "--full-index", attempt.base, attempt.tip)
    except TooMuchOutput:
        raise
    except GitError:
        return None
    return diff.out.decode(errors="replace")


def _join_output(entries: Iterable[Entry[Step]]) -> list[Logged[Step]]:
    """Join each command's output into one record, since a secret may straddle the pieces in which it arrived."""
    steps: list[Logged[Step]] = []
    for entry in entries:
        previous = steps[-1].event if steps else None
        if isinstance(previous, CommandPrinted) and isinstance(entry.event, CommandPrinted):
            steps[-1].event = CommandPrinted(previous.text + entry.event.text)
        else:
            steps.append(Logged(entry.seq, entry.time, entry.event))
    return steps


def _to_json(document: Any) -> str:
    return encodable(json_text(document, indent=1, ensure_ascii=False)) + "\n"
