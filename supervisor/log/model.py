"""The state of a session. Only `fold` changes it."""

from dataclasses import dataclass, field

from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import FINAL, LANDED, State
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.text import did_you_mean, one_line


@dataclass(eq=False)
class Attempt:
    number: int
    task: "Task" = field(repr=False)
    start: str
    started: float
    state: State = State.RUNNING
    reason: str | None = None
    result: str | None = None
    commit: str | None = None  # its saved work
    extras: dict[str, str] = field(default_factory=dict)
    kept: e.WorktreeKept | None = None
    landed: bool = False  # a line holds it, or is about to
    usage: e.Usage = field(default_factory=e.Usage)

    @property
    def tip(self) -> str:
        return self.commit or self.start


@dataclass(eq=False)
class Task:
    spec: TaskSpec
    line: int
    lead: bool
    parent: "Task | None" = field(repr=False)
    attempts: list[Attempt] = field(default_factory=list)
    children: list["Task"] = field(default_factory=list)
    messages: list[e.MessageSent] = field(default_factory=list)
    cancel: e.CancelRequested | None = None
    ending: e.TaskEnded | None = None  # set once its work is saved too
    ended: float | None = None

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def attempt(self) -> Attempt | None:
        """The attempt that speaks for the task."""
        return self.attempts[-1] if self.attempts else None

    @property
    def state(self) -> State:
        if self.ending:
            return self.ending.state
        return self.attempt.state if self.attempt else State.QUEUED

    @property
    def reason(self) -> str | None:
        if self.ending:
            return self.ending.reason
        return self.attempt.reason if self.attempt else None

    @property
    def usage(self) -> e.Usage:
        return sum((attempt.usage for attempt in self.attempts), e.Usage())

    @property
    def settled(self) -> bool:
        """Whether it is too late to change its outcome."""
        return self.state in FINAL or any(attempt.landed for attempt in self.attempts)

    @property
    def ok(self) -> bool:
        """Landed, or no longer wanted."""
        if self.state is State.CANCELLED:
            return bool(self.cancel and self.cancel.by_name)
        return self.state in LANDED or self.state is State.DISCARDED

    def seconds(self, now: float) -> float | None:
        """From its first slot to its end."""
        return max((self.ended or now) - self.attempts[0].started, 0) if self.attempts else None

    def family(self) -> list["Task"]:
        """The task and all its descendants."""
        return [self, *(member for child in self.children for member in child.family())]


@dataclass
class Line:
    tip: str
    green: bool | None


@dataclass
class Check:
    started: e.CheckStarted
    finished: e.CheckFinished | None = None


@dataclass
class Session:
    start: e.SessionStarted
    started: float
    updated: float
    settings: Settings
    tasks: dict[str, Task] = field(default_factory=dict)
    attempts: dict[int, Attempt] = field(default_factory=dict)
    lines: dict[int, Line] = field(default_factory=dict)
    checks: dict[int, Check] = field(default_factory=dict)
    branch_commit: str | None = None
    stop: e.SessionStopped | None = None

    @property
    def id(self) -> str:
        return self.start.session

    @property
    def usage(self) -> e.Usage:
        return sum((attempt.usage for attempt in self.attempts.values()), e.Usage())

    @property
    def result(self) -> str | None:
        """The root line, once it is green. The result branch follows it unless the user gets in the way."""
        root = self.lines.get(e.ROOT)
        return root.tip if root and root.green else None

    @property
    def delivered(self) -> bool:
        """Whether the result branch holds all of the root line."""
        return e.ROOT in self.lines and self.branch_commit == self.lines[e.ROOT].tip

    @property
    def ok(self) -> bool:
        return self.delivered and all(task.ok for task in self.tasks.values())

    @property
    def exit(self) -> int:
        """A session with no last record has crashed."""
        return self.stop.exit if self.stop else Exit.INCOMPLETE

    def task(self, name: str) -> Task:
        """Look up an id that a user gave."""
        if name not in self.tasks:
            hint = did_you_mean(name, self.tasks) or " `ramet ps` lists them."
            raise BadInput(f'Session {self.id} has no task "{one_line(name)}".{hint}')
        return self.tasks[name]

    def attempt_ref(self, attempt: Attempt) -> str:
        return f"refs/ramet/{self.id}/attempts/{attempt.number}"

    def extra_ref(self, attempt: Attempt, commit: str) -> str:
        return f"refs/ramet/{self.id}/extras/{attempt.number}/{commit[:12]}"

    def line_ref(self, line: int) -> str:
        return f"refs/ramet/{self.id}/lines/{line or 'root'}"
