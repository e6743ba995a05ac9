"""The state of a session, which only the fold changes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Approval, Attempt, Question, Task
from ramet.supervisor.log.turns import Turn
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import did_you_mean, one_line


@dataclass
class Line:
    """A line of commits into which work is merged. `green` is None until its tip has been checked."""

    tip: str
    green: bool | None
    known_failures: tuple[str, ...] = ()  # the check passes on the tip apart from these tests
    moves: list[e.LineMoved] = field(default_factory=list)


@dataclass
class Check:
    """One run of a check command."""

    started: e.CheckStarted
    start_time: float
    finished: e.CheckFinished | None = None
    seconds: float | None = None  # how long it took, once it has finished
    started_by_then: int = 0  # the number of the last check that had started when this one finished
    cancelled: bool = False  # it was stopped, or its supervisor was

    @property
    def running(self) -> bool:
        return not self.finished and not self.cancelled


@dataclass
class Choice:
    """A subset, a drop, an undo or a rewind that the user has asked for."""

    asked: e.ChoiceAsked
    answer: e.ChoicePassed | e.ChoiceRefused | None = None
    dropped: e.WorkDropped | None = None  # the answer follows once the refs have moved too
    taken_back: e.TurnsTakenBack | None = None  # the answer follows this in the same way
    lapsed: bool = False  # its supervisor stopped before it had an answer

    @property
    def open(self) -> bool:
        return self.answer is None and not self.lapsed


@dataclass
class Drop:
    """A move of the root line that took work out, and the attempts whose work that was."""

    move: e.WorkDropped
    attempts: list[Attempt]


@dataclass
class Session:
    """All that the log says about a session."""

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
    questions: dict[int, Question] = field(default_factory=dict)
    choices: dict[int, Choice] = field(default_factory=dict)
    drops: list[Drop] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)  # the lead's, with those that were rewound
    take_backs: list[e.TurnsTakenBack] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)  # the names of tests
    hooks: dict[str, e.HookFinished] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    usage: e.Usage = field(default_factory=e.Usage)
    spend: float = 0.0  # dollars, as the budget counts them
    calls: int = 0  # model calls whose replies arrived whole
    worked: float = 0.0  # seconds in which some attempt was running
    running: int = 0  # how many attempts are running
    observers: dict[e.Role, Task] = field(default_factory=dict)
    skills: dict[str, e.Skill] = field(default_factory=dict)
    roles: dict[str, e.AgentRole] = field(default_factory=dict)  # each as it was last read
    lead: Task | None = None
    interactive: bool = False
    changes: int = 0  # how often its settings were changed while it ran
    goal: e.Goal | None = None
    audit: e.GoalAudited | None = None  # the latest audit of that goal
    branch_commit: str | None = None  # where the result branch was last put
    deliveries: list[e.DeliveryMade] = field(default_factory=list)
    survey: e.PullRequestsSurveyed | None = None  # the latest
    opening: set[Task] = field(default_factory=set)  # the tasks that have opened a pull request since, or yet may
    forgiven: int = 0  # checks up to this number failed before the user asked for another try
    outdated: int = 0  # checks up to this number ran while installs were off, and so say nothing now
    retrying: bool = False  # it was resumed with --retry
    rechecking: bool = False  # it was resumed with --check, so no model is called and no command is run
    recheck_due: bool = False  # the check has changed, and the saved work has yet to be requeued
    before_recheck: Settings | None = None  # the settings until then, unless their check could judge nothing
    source: e.TaskSource | None = None  # its task file. A session of the first release has no record of that
    replaced: list[Task] = field(default_factory=list)  # the earlier selves of tasks that were started afresh
    stop: e.SessionStopped | None = None

    @property
    def id(self) -> str:
        return self.start.session

    @property
    def has_task_file(self) -> bool:
        """Whether it began with the tasks of a file."""
        return self.source is not None or any(not added.lead for added in self.start.tasks)

    @property
    def result(self) -> str | None:
        """The tip of the root line, once it is green. The result branch follows it unless the user is in the way."""
        root = self.lines.get(e.ROOT)
        return root.tip if root and root.green else None

    @property
    def known_failures(self) -> tuple[str, ...]:
        """The tests that failed on the base, and that no merged work has mended."""
        if self.settings.pr_each:
            return self._skipped_in_last_pass()
        root = self.lines.get(e.ROOT)
        if root is None or not root.known_failures:
            return ()
        # A line that took work unjudged can come to fail in tests that the base never did.
        on_the_base = (check.finished for check in self.checks.values() if check.started.commit == self.start.base)
        old = {test.name for run in on_the_base if run for test in run.failed}
        return root.known_failures if root.green or old.issuperset(root.known_failures) else ()

    def _skipped_in_last_pass(self) -> tuple[str, ...]:
        """Return the tests without which the check last passed. Under `--pr-each` no line records them."""
        for check in reversed(self.checks.values()):
            started = check.started
            if started.skipped and started.command == self.settings.check and check.finished and check.finished.passed:
                return started.skipped
        return ()

    @property
    def has_result(self) -> bool:
        """Whether there is anything to apply."""
        return self.result not in (None, self.start.base)

    @property
    def merged_anything(self) -> bool:
        """Whether the root line has moved from the base, be it green or not."""
        return e.ROOT in self.lines and self.lines[e.ROOT].tip != self.start.base

    @property
    def foundation(self) -> str:
        """The latest of the user's commits that the root line is built on, apart from those on the result branch."""
        landed = [task.added for task in self.tasks.values() if task.last_landed]
        synced = [added.sync for added in landed if added.sync and not added.from_branch]
        return synced[-1] if synced else self.start.base

    @property
    def delivered(self) -> bool:
        """Whether the result branch holds all of the root line."""
        return self.result is not None and self.branch_commit == self.result

    @property
    def unfinished(self) -> list[Task]:
        return [task for task in self.tasks.values() if not task.ending]

    @property
    def is_taking_back(self) -> bool:
        """Whether an undo or a rewind has yet to get its answer."""
        return any(choice.open and isinstance(choice.asked, e.TakeBackAsked) for choice in self.choices.values())

    @property
    def waiting_approvals(self) -> list[Approval]:
        return [approval for approval in self.approvals.values() if approval.waiting]

    @property
    def open_questions(self) -> list[Question]:
        return [question for question in self.questions.values() if question.open]

    @property
    def questions_for_user(self) -> list[Question]:
        """The open questions that no parent will answer."""
        return [question for question in self.open_questions if question.asked.to == "user"]

    @property
    def goal_open(self) -> bool:
        """Whether there is a goal for which no work has both passed the audit and landed."""
        if self.goal is None:
            return False
        if not self.audit or not self.audit.met:
            return True
        passed = self.attempts[self.audit.attempt]
        return not passed.counts_as_landed and passed.state is not State.UNCHANGED

    @property
    def ok(self) -> bool:
        """Whether all the work that is still wanted was done and has been delivered."""
        goal_given_up = self.lead is not None and self.lead.unwanted
        if self.goal_open and not goal_given_up:
            return False
        return (self.delivered or self.settings.pr_each) and all(task.ok for task in self.tasks.values())

    @property
    def exit(self) -> int:
        """The exit code. A session without a last record has crashed, and counts as incomplete."""
        return self.stop.exit if self.stop else Exit.INCOMPLETE

    def task(self, name: str) -> Task:
        """Return the task with an id that a user gave."""
        if name not in self.tasks:
            hint = did_you_mean(name, self.tasks) or " `ramet ps` lists them."
            raise BadInput(f'Session {self.id} has no task "{one_line(name)}".{hint}')
        return self.tasks[name]

    def ids_of(self, names: Iterable[str]) -> list[str]:
        """Return the ids of the tasks that a user named. The id of a `for_each` table stands for its landed tasks."""
        ids = []
        for name in names:
            prefix = f"{name}:"
            rows = [task for task in self.tasks.values() if task.spec.item is not None and task.id.startswith(prefix)]
            if rows and name not in self.tasks:
                landed = [task for task in rows if task.last_landed and not task.dropped]
                ids += [task.id for task in landed or rows]
            else:
                ids.append(self.task(name).id)
        return list(dict.fromkeys(ids))

    def agent(self, name: str) -> Task:
        """Return the task with this id, or else the observer with this role or id."""
        if name not in self.tasks:
            for role, observer in self.observers.items():
                if name in (role, observer.id):
                    return observer
        return self.task(name)

    @property
    def refs(self) -> str:
        """The prefix of all the session's refs."""
        return f"refs/ramet/{self.id}"

    def verdict_on(self, attempt: Attempt) -> e.WorkChecked | None:
        """Return the verdict with which a race's attempt was offered, unless the check has been changed since."""
        if attempt.checked and attempt.checked.command == self.settings.check:
            return attempt.checked
        return None

    def attempt_ref(self, attempt: Attempt) -> str:
        return self.ref_of_attempt(attempt.number)

    def ref_of_attempt(self, number: int) -> str:
        return f"{self.refs}/attempts/{number}"

    def extra_ref(self, attempt: Attempt, commit: str) -> str:
        return f"{self.refs}/extras/{attempt.number}/{commit[:12]}"

    @property
    def delivery_refs(self) -> str:
        """The prefix of the refs that hold the deliveries. They hold no work of their own."""
        return f"{self.refs}/deliveries/"

    def delivery_ref(self, commit: str) -> str:
        return f"{self.delivery_refs}{commit[:12]}"

    @property
    def review_refs(self) -> str:
        """The prefix of the refs that hold what the user has looked at. They hold no work of their own."""
        return f"{self.refs}/reviews/"

    @property
    def undone_refs(self) -> str:
        """The prefix of the refs that hold what was taken back. The refs of the attempts hold that work too."""
        return f"{self.refs}/undone/"

    def undone_ref(self, choice: int) -> str:
        return f"{self.undone_refs}{choice}"

    def refs_of_take_backs(self, records: Iterable[e.TurnsTakenBack]) -> dict[str, str]:
        """Return the refs that keep what these records take back, each with its commit."""
        refs = {}
        for record in records:
            if record.kept:
                refs[self.undone_ref(record.choice)] = record.kept
            if record.children and record.children.old:
                refs[f"{self.undone_ref(record.choice)}-children"] = record.children.old
        return refs

    @property
    def stack_refs(self) -> str:
        """The prefix of the refs that hold what the queues are checking. They hold no work of their own."""
        return f"{self.refs}/stacks/"

    def stack_ref(self, line: int, slot: int = 0) -> str:
        """Return the ref for what may become the line's next commit, or else for the commit under check in a slot."""
        ref = f"{self.stack_refs}{line or 'root'}"
        return f"{ref}-{slot}" if slot else ref

    def choice_ref(self, choice: int) -> str:
        """Return the ref for the commit that a subset or a drop has made."""
        return f"{self.stack_refs}choice-{choice}"

    def line_ref(self, line: int) -> str:
        return f"{self.refs}/lines/{line or 'root'}"
