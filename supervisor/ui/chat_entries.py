"""What a chat shows, from a task's transcripts. It is the same for every kind of agent."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ramet.supervisor.log import events as e
from ramet.supervisor.log import records
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import LANDED, Again, State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Task
from ramet.supervisor.models.wire import json_object
from ramet.supervisor.views import consent

_SENDER = re.compile(r"\[(Message from the user|Message from your parent agent|Notice from Ramet)\]\n")
_ADDED = re.compile(
    r"\n\n(?=\[The user invoked the skill|The scout has already found|You cannot finish until the goal)"
)
_KEPT = 200_000


@dataclass(eq=False)
class Entry:
    """`detail` is folded away."""

    time: float
    kind: Literal["user", "agent", "tool", "aside", "output", "good", "warning"]
    text: str
    detail: str = ""
    outcome: Literal["", "done", "failed"] = ""


class Feed:
    def __init__(self, folder: SessionFolder, task: Task) -> None:
        self.task = task
        self.read = 0  # how many of the task's messages it has taken up
        self._folder = folder
        self._readers: dict[int, records.Reader[t.Step]] = {}
        self._calls: dict[str, Entry] = {}
        self._output: Entry | None = None
        self._summarising = False

    def news(self) -> Iterator[Entry]:
        """Entries that are new, and those that have changed. Of a race, the lanes come one after another."""
        for attempt in self.task.attempts:
            if attempt.number not in self._readers:
                self._readers[attempt.number] = self._folder.transcript_reader(attempt)
            for record in self._readers[attempt.number].new_entries():
                label = f"[attempt {attempt.lane}] " * (len(self.task.lanes) > 1)
                yield from self._entries(record.time, record.event, label, attempt.number)

    def _is_new_turn(self, number: int) -> bool:
        earlier = next(attempt.previous for attempt in self.task.attempts if attempt.number == number)
        return earlier is not None and earlier.again is Again.REOPENED and earlier.state in LANDED

    def _entries(self, time: float, step: t.Step, label: str, attempt: int) -> Iterator[Entry]:
        match step:
            case t.UserSaid():
                self.read, self._summarising = max(self.read, step.inbox), step.compacting
                if step.inbox and any(one.halt for one in self.task.messages[step.inbox - 1 : step.inbox]):
                    yield Entry(time, "aside", "You interrupted it")
                elif not step.compacting and not (step.briefed and self._is_new_turn(attempt)):
                    yield _heard(time, step.text)
            case t.ModelReplied() if not self._summarising:
                yield from [Entry(time, "agent", label + step.text)] if step.text.strip() else ()
                for call in step.calls:
                    self._calls[f"{attempt}:{call.id}"] = entry = _called(time, call, label)
                    yield entry
            case t.ToolFinished() if found := self._calls.pop(f"{attempt}:{step.call}", None):
                found.detail = f"{found.detail}\n\n{step.output}".strip()
                found.outcome = "failed" if step.failed else "done"
                yield found
            case t.Compacted():
                self._summarising = False
                yield Entry(time, "aside", "The conversation was compacted", step.text)
            case t.ModelFailed() if step.reason != "interrupted by a message":
                yield Entry(time, "aside", f"The model call failed: {step.reason}")
            case t.CommandStarted() | t.SetupStarted():
                self._output = None
                yield Entry(time, "user", f"{label}$ {step.command}")
            case t.CommandPrinted():
                self._output = self._output or Entry(time, "output", "")
                self._output.text = (self._output.text + step.text)[-_KEPT:]
                yield self._output
            case t.CommandExited() | t.SetupExited():
                yield Entry(time, "aside", f"{label}Exit code {step.code}", step.output)


def remark(session: Session, record: records.Entry[e.Event], task: Task | None) -> Entry | None:
    """What the lead's chat says about the session."""
    match event := record.event:
        case e.Noticed():
            return Entry(record.time, "warning", event.text)
        case e.WorkFlagged() if task:
            return Entry(record.time, "warning", f"{task.id}: {consent.flag_warning(event.paths)}")
        case e.GoalAudited():
            weakened = "".join(f"\n  May weaken the tests: {line}" for line in event.weakened[:10])
            return Entry(
                record.time,
                "good" if event.met else "warning",
                f"The audit {'passed' if event.met else 'failed'}.{weakened}",
                event.reason,
            )
        case e.TaskEnded() if task and not task.parent and event.state is State.MERGED:
            where = (
                "is in the folder"
                if session.start.in_place
                else f"is merged. /apply brings it into {session.checkout or 'HEAD'}"
            )
            return Entry(record.time, "good", f"The work of {task.id} {where}.") if task.winner else None
        case e.TaskEnded() if task and not task.parent and event.state not in LANDED:
            return Entry(record.time, "warning", f"{task.id}: {event.state}. {event.reason or ''}")
        case e.AttemptMoved() if task and task.lead and event.state is State.PAUSED:
            return Entry(record.time, "warning", f"Paused: {(event.reason or '').replace('ramet resume', '/resume')}")
    return None


def _heard(time: float, text: str) -> Entry:
    sender = _SENDER.match(text)
    body = text[sender.end() :] if sender else text
    if sender and sender[1] == "Notice from Ramet":
        return Entry(time, "aside", body.split("\n")[0], body)
    said, *added = _ADDED.split(body, 1)
    return Entry(time, "user", "(parent) " * bool(sender and "parent" in sender[1]) + said, "".join(added))


def _called(time: float, call: t.ToolCall, label: str) -> Entry:
    arguments = json_object(call.arguments) or {}
    named = (arguments.get(key) for key in ("id", "path", "command", "pattern"))
    subject = next((value for value in (*named, *arguments.values()) if value and isinstance(value, str)), "")
    lines = (f"{key}: {value if isinstance(value, str) else json.dumps(value)}" for key, value in arguments.items())
    return Entry(time, "tool", f"{label}{call.name} {subject}", "\n".join(lines) or call.arguments.strip("{}"))
