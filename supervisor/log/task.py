"""A task and its attempts, and how the states of the attempts add up to the task's.

A task has one lane, or several in a race. Each lane is a chain of attempts, in which each mends or repeats the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ramet.supervisor.errors import BadInput
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import FINAL, LANDED, REPAIRS, Again, State
from ramet.supervisor.settings.schema import TaskSpec

# The task is in the first of these states that one of its lanes is in. So `unchanged` wins only if all lanes are.
_PRECEDENCE = (
    *(State.MERGED, State.RUNNING, State.WAITING, State.IDLE, State.MERGING, State.PAUSED, State.QUEUED, State.REVIEW),
    *(State.SKIPPED, State.CANCELLED, State.DISCARDED, State.CONFLICT, State.REJECTED, State.FAILED, State.UNCHANGED),
)


@dataclass(eq=False)
class Attempt:
    number: int
    task: "Task" = field(repr=False)
    lane: int
    line: int  # the line into which it merges
    previous: "Attempt | None" = field(repr=False)
    base: str  # the line's commit that it builds on
    start: str  # `base`, with the work of the previous attempt if it carries that on
    brief: str | None
    started: float
    stopped: float | None = None
    state: State = State.RUNNING
    reason: str | None = None
    result: str | None = None
    again: Again | None = None  # why another attempt follows
    conflicts: tuple[str, ...] = ()
    commit: str | None = None  # its saved work
    extras: dict[str, str] = field(default_factory=dict)  # commit to description
    kept: e.WorktreeKept | None = None
    replies: int = 0  # model calls whose usage is counted
    spend: float = 0.0  # dollars, as the budget counts them
    node: str | None = None  # of the cluster
    planning: bool = False  # it may change nothing, and its reply is a plan
    asked: e.ObserverAsked | None = None  # for an observer's
    consulted: list["Attempt"] = field(default_factory=list, repr=False)  # observers' attempts at its questions
    audit: e.GoalAudited | None = None
    approved: bool = False
    stalled: bool = False  # something outside the task keeps it from going on
    waits_for: tuple[str, ...] = ()  # the children that it is waiting for, until a message ends the wait
    flagged: tuple[str, ...] = ()  # the protected paths that it changes
    landed: bool = False  # a line holds it, or is about to
    usage: e.Usage = field(default_factory=e.Usage)

    @property
    def tip(self) -> str:
        return self.commit or self.start

    @property
    def chain(self) -> list["Attempt"]:
        """Its lane up to itself, oldest first."""
        chain = [self]
        while chain[-1].previous:
            chain.append(chain[-1].previous)
        return chain[::-1]

    @property
    def own_line(self) -> int:
        """The line into which its children merge. A lane keeps one line, as it keeps one conversation."""
        return self.chain[0].number

    @property
    def round(self) -> list["Attempt"]:
        """Its lane up to itself, since the user last reopened it."""
        chain = self.chain
        starts = (n + 1 for n, attempt in enumerate(chain[:-1]) if attempt.again is Again.REOPENED)
        return chain[max(starts, default=0) :]

    @property
    def lane_usage(self) -> e.Usage:
        return sum((attempt.usage for attempt in self.chain), e.Usage())

    def spent(self, *kinds: Again) -> int:
        """How many further attempts of these kinds the round has had."""
        return sum(attempt.again in kinds for attempt in self.round[:-1])

    @property
    def answer(self) -> str | None:
        """An observer's, if it got as far."""
        return ((self.result or "").strip() or None) if self.state is State.UNCHANGED else None

    @property
    def restricted(self) -> bool:
        """Whether it may change nothing outside its worktree either."""
        return self.planning or bool(self.task.observer)

    @property
    def read_only(self) -> bool:
        """Whether its worktree is read-only."""
        return self.planning or self.task.spec.read_only

    @property
    def speaker(self) -> "Attempt":
        """Itself, unless it is a repair that broke down: then the work that it was meant to mend says more."""
        earlier = self.previous
        while earlier and earlier.state is State.FAILED and earlier.again is not Again.REOPENED:
            earlier = earlier.previous
        return earlier if self.state is State.FAILED and earlier and earlier.again in REPAIRS else self


@dataclass(eq=False)
class Approval:
    asked: e.ApprovalAsked
    attempt: Attempt
    decided: e.ApprovalDecided | None = None

    @property
    def number(self) -> int:
        return self.asked.approval

    @property
    def waiting(self) -> bool:
        return self.decided is None and self.attempt.state not in FINAL


@dataclass(eq=False)
class Task:
    added: e.TaskAdded
    line: int
    parent: "Task | None" = field(repr=False)
    attempts: list[Attempt] = field(default_factory=list)
    latest: dict[int, Attempt] = field(default_factory=dict)  # by lane
    children: list["Task"] = field(default_factory=list)
    messages: list[e.MessageSent] = field(default_factory=list)
    overlaps: list[e.OverlapFound] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    denials: list[e.AccessDenied] = field(default_factory=list)
    cancel: e.CancelRequested | None = None
    ending: e.TaskEnded | None = None  # set once its work is saved too
    ended: float | None = None
    observer: e.Role | None = None
    planning: bool = False  # the user has asked for a plan, and approved none yet
    interactive: bool = False  # an interactive lead, for which each message after its end opens another turn
    called_back: bool = False  # such a message came while its turn was being merged
    halted: bool = False
    pushed: str | None = None  # the remote branch of its own
    pull_request: e.PullRequestFound | None = None
    compactions: int = 0  # that the user has asked for
    reopenings: int = 0
    reopened_lanes: tuple[int, ...] = ()

    @property
    def spec(self) -> TaskSpec:
        return self.added.spec

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def lead(self) -> bool:
        return self.added.lead

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def lanes(self) -> range:
        return self.spec.lanes

    @property
    def open_lanes(self) -> Sequence[int]:
        """Those that decide its state."""
        return self.reopened_lanes or self.lanes

    def lane_state(self, lane: int) -> State:
        attempt = self.latest.get(lane)
        if attempt is None or attempt.again:
            return State.CANCELLED if self.stop_reason else State.QUEUED
        # A follow-up that only answers a question takes nothing away from the merge before it.
        return State.MERGED if attempt.state is State.UNCHANGED and self.last_landed else attempt.speaker.state

    @property
    def last_landed(self) -> Attempt | None:
        """Unlike `winner`, it is remembered when the task is reopened."""
        return next((attempt for attempt in reversed(self.attempts) if attempt.landed), None)

    @property
    def winner(self) -> Attempt | None:
        return next((attempt for attempt in self.latest.values() if attempt.landed and not attempt.again), None)

    @property
    def stop_reason(self) -> str | None:
        """Why no lane may go on."""
        if winner := self.winner:
            return f"attempt {winner.lane} won the race"
        return self.cancel.reason if self.cancel else None

    @property
    def _leading_lane(self) -> int:
        if len(lanes := self.open_lanes) == 1:
            return next(iter(lanes))
        return min(lanes, key=lambda lane: (_PRECEDENCE.index(self.lane_state(lane)), lane not in self.latest))

    @property
    def attempt(self) -> Attempt | None:
        """The attempt that speaks for the task."""
        attempt = self.latest.get(self._leading_lane)
        return attempt and attempt.speaker

    def attempt_in(self, lane: int | None) -> Attempt | None:
        """Look up a lane that a user gave, if any."""
        if lane is not None and lane not in self.lanes:
            raise BadInput(f'"{self.id}" has no attempt {lane}. Its last is {len(self.lanes)}.')
        return self.attempt if lane is None else self.latest.get(lane)

    @property
    def state(self) -> State:
        return self.ending.state if self.ending else self.lane_state(self._leading_lane)

    @property
    def reason(self) -> str | None:
        if self.ending:
            return self.ending.reason
        latest = self.latest.get(self._leading_lane)
        if self.state is State.CANCELLED or latest is None:
            return self.stop_reason
        if (speaker := latest.speaker) is not latest and not latest.again:
            return f"{speaker.reason}\nIts repair failed: {latest.reason}"
        return latest.reason

    @property
    def usage(self) -> e.Usage:
        return sum((attempt.usage for attempt in self.attempts), e.Usage())

    @property
    def access(self) -> e.Access:
        """What the user has granted it."""
        granted = (one.asked.access for one in self.approvals if one.decided and one.decided.allowed)
        return sum(filter(None, granted), e.Access())

    @property
    def settled(self) -> bool:
        """Whether it is too late to change its outcome."""
        return self.state in FINAL or self.winner is not None

    @property
    def unwanted(self) -> bool:
        """Cancelled or discarded by name, itself or through an ancestor, or part of an attempt that lost a race."""
        if self.state is State.DISCARDED or (self.state is State.CANCELLED and self.cancel and self.cancel.by_name):
            return True
        if self.parent is None or self.line == e.ROOT:
            return False
        return self.parent.unwanted or self.lost_with_parent

    @property
    def lost_with_parent(self) -> bool:
        """Whether it worked for an attempt that lost a race."""
        won = self.parent.last_landed if self.parent and self.line != e.ROOT else None
        return won is not None and won.own_line != self.line

    @property
    def ok(self) -> bool:
        return self.state in LANDED or self.unwanted or (self.state is State.SKIPPED and bool(self.pull_request))

    @property
    def needs_a_model(self) -> bool:
        """A sync can do without, and so can work that only waits for a decision."""
        return bool(self.spec.prompt) and not self.added.sync and self.state is not State.REVIEW

    def seconds(self, now: float) -> float | None:
        """From its first slot to its end."""
        return max((self.ended or now) - self.attempts[0].started, 0) if self.attempts else None

    def family(self) -> list["Task"]:
        """The task and all its descendants."""
        return [self, *(member for child in self.children for member in child.family())]
