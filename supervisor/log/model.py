"""The state of a session. Only `fold` changes it."""

from dataclasses import dataclass, field

from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Approval, Attempt, Task
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import did_you_mean, one_line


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
    repository: str  # where it is now
    checkout: str | None
    tasks: dict[str, Task] = field(default_factory=dict)
    attempts: dict[int, Attempt] = field(default_factory=dict)
    lines: dict[int, Line] = field(default_factory=dict)
    checks: dict[int, Check] = field(default_factory=dict)
    approvals: dict[int, Approval] = field(default_factory=dict)
    hooks: dict[str, e.HookFinished] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    usage: e.Usage = field(default_factory=e.Usage)
    spend: float = 0.0  # dollars, as the budget counts them
    calls: int = 0
    worked: float = 0.0  # seconds in which some attempt was running
    running: int = 0  # attempts
    observers: dict[e.Role, Task] = field(default_factory=dict)
    skills: dict[str, e.Skill] = field(default_factory=dict)
    lead: Task | None = None
    interactive: bool = False
    changes: int = 0  # of its settings, while it ran
    goal: e.Goal | None = None
    audit: e.GoalAudited | None = None  # the latest, of that goal
    branch_commit: str | None = None
    forgiven: int = 0  # checks up to this number failed before the user asked for another try
    retrying: bool = False  # resumed with --retry
    stop: e.SessionStopped | None = None

    @property
    def id(self) -> str:
        return self.start.session

    @property
    def result(self) -> str | None:
        """The root line, once it is green. The result branch follows it unless the user gets in the way."""
        root = self.lines.get(e.ROOT)
        return root.tip if root and root.green else None

    @property
    def has_result(self) -> bool:
        """Whether there is anything to apply."""
        return self.result not in (None, self.start.base)

    @property
    def merged_anything(self) -> bool:
        return e.ROOT in self.lines and self.lines[e.ROOT].tip != self.start.base

    @property
    def foundation(self) -> str:
        """The latest of the user's commits that the root line is built on."""
        synced = [task.added.sync for task in self.tasks.values() if task.added.sync and task.last_landed]
        return synced[-1] if synced else self.start.base

    @property
    def delivered(self) -> bool:
        """Whether the result branch holds all of the root line."""
        return self.result is not None and self.branch_commit == self.result

    @property
    def unfinished(self) -> list[Task]:
        return [task for task in self.tasks.values() if not task.ending]

    @property
    def waiting_approvals(self) -> list[Approval]:
        return [approval for approval in self.approvals.values() if approval.waiting]

    @property
    def goal_open(self) -> bool:
        """Until work that passed the audit has landed."""
        passed = self.attempts[self.audit.attempt] if self.audit and self.audit.met else None
        return self.goal is not None and not (passed and (passed.landed or passed.state is State.UNCHANGED))

    @property
    def ok(self) -> bool:
        missed = self.goal_open and not (self.lead and self.lead.unwanted)
        return (self.delivered or self.settings.pr_each) and not missed and all(task.ok for task in self.tasks.values())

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

    def agent(self, name: str) -> Task:
        """A task, or else an observer."""
        found = (one for role, one in self.observers.items() if name in (role, one.id) and name not in self.tasks)
        return next(found, None) or self.task(name)

    @property
    def refs(self) -> str:
        return f"refs/ramet/{self.id}"

    def attempt_ref(self, attempt: Attempt) -> str:
        return f"{self.refs}/attempts/{attempt.number}"

    def extra_ref(self, attempt: Attempt, commit: str) -> str:
        return f"{self.refs}/extras/{attempt.number}/{commit[:12]}"

    def line_ref(self, line: int) -> str:
        return f"{self.refs}/lines/{line or 'root'}"
