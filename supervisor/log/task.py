"""A task and its attempts, and how the states of the attempts add up to the task's.

A task has one lane, or several in a race. Each lane is a chain of attempts, in which each mends or repeats the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ramet.supervisor.errors import BadInput, Cause
from ramet.supervisor.log import events as e
from ramet.supervisor.log.rounds import Rounds
from ramet.supervisor.log.states import FINAL, LANDED, REPAIRS, Again, State
from ramet.supervisor.settings.schema import TaskSpec

# The task is in the first of these states that one of its lanes is in. So `unchanged` wins only if all lanes are.
_PRECEDENCE = (
    State.MERGED,
    State.RUNNING,
    State.WAITING,
    State.IDLE,
    State.MERGING,
    State.PAUSED,
    State.QUEUED,
    State.REVIEW,
    State.SKIPPED,
    State.CANCELLED,
    State.DISCARDED,
    State.CONFLICT,
    State.REJECTED,
    State.FAILED,
    State.UNCHANGED,
)

LOST_WORK = "its work is lost, since the session's refs were deleted and git has pruned what they held"

DROPPED = "the user dropped it from the result"

TAKEN_BACK = "taken back with the lead's turn"

_LATER_REPORT = "\n\n[After further work]\n"


@dataclass(eq=False)
class Attempt:
    """One try at a task, in one worktree, from its start until its work lands or is given up."""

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
    cause: Cause | None = None
    result: str | None = None  # its own last reply, or its command's output
    gave_up: e.AgentGaveUp | None = None
    described: e.ChangeDescribed | None = None
    verdict: e.VerdictGiven | None = None  # if it is a reviewer's or an auditor's attempt
    again: Again | None = None  # why another attempt follows
    conflicts: tuple[str, ...] = ()
    failed_tests: tuple[str, ...] = ()  # the tests for which its work was refused
    whole_output: str | None = None  # the hash of a blob with the output of which `reason` has only a part
    # The work that was in the queue when it started, and that its base holds. It cannot land without that work.
    builds_on: tuple["Attempt", ...] = field(default=(), repr=False)
    built_upon_by: list["Attempt"] = field(default_factory=list, repr=False)
    original: "Attempt | None" = field(default=None, repr=False)  # the attempt whose saved work it has requeued
    own_side: str | None = None  # its earlier work, if it begins in the middle of merging `base` into that
    commit: str | None = None  # its saved work
    lost: str | None = None  # the commit that was its tip, if git has pruned that
    extras: dict[str, str] = field(default_factory=dict)  # descriptions of other saved commits, by commit
    replaced: set[str] = field(default_factory=set)  # those of the extras that its later commits stand for
    amends_settled: bool = False  # it amended a commit that must stay, such as one that has landed
    formatted: str | None = None  # its work as `fix` last left it
    kept: e.WorktreeKept | None = None
    replies: int = 0  # model calls whose usage is counted
    spend: float = 0.0  # dollars, as the budget counts them
    node: str | None = None  # the cluster's node on which it runs
    planning: bool = False  # it may change nothing, and its reply is a plan
    asked: e.ObserverAsked | None = None  # the question, if it is an observer's attempt
    consulted: list["Attempt"] = field(default_factory=list, repr=False)  # observers' attempts at its questions
    audit: e.GoalAudited | None = None
    approved: bool = False  # it was let go on after it was held for review
    stalled: e.AttemptStalled | None = None  # something outside the task keeps it from going on
    waits_for: tuple[str, ...] = ()  # the children that it is waiting for, until a message ends the wait
    waits_for_any: bool = False  # the first of them to end is enough
    flagged: tuple[str, ...] = ()  # the protected paths that it changes
    ignored: tuple[str, ...] = ()  # paths that it wrote and git ignores, if it changed nothing else
    artifacts: e.ArtifactsKept | None = None
    checked: e.WorkChecked | None = None  # the verdict with which it was offered, if it is in a race
    lost_transcript: bool = False  # its conversation could not be read
    push: e.PushStarted | None = None  # its latest push, under `--pr-each`
    tending: e.TendingPlanned | None = None  # the open pull request from which its work goes on
    landed: bool = False  # a line holds it, or is about to
    dropped: bool = False  # the user has taken its landed work out of the result's files
    taken_back: int | None = None  # the choice with which the user undid or rewound the lead's turn that it was in
    # The user rewound the conversation after this attempt, to just before that one.
    rewound_to: "Attempt | None" = field(default=None, repr=False)
    usage: e.Usage = field(default_factory=e.Usage)

    @property
    def counts_as_landed(self) -> bool:
        """Whether it has landed, and has not been dropped since. Dropped work is still in the line's history."""
        return self.landed and not self.dropped

    @property
    def tip(self) -> str:
        """Its saved work, or else the commit that it started from. Lost work must never pass for no change."""
        return self.commit or self.lost or self.start

    @property
    def has_unlanded_work(self) -> bool:
        """Whether it has ended with changes that the next attempt of its lane would carry on."""
        return not self.landed and self.state is not State.UNCHANGED and self.tip != self.base

    @property
    def left_aside(self) -> dict[str, str]:
        """The extras that hold work of their own, such as a stash."""
        return {commit: description for commit, description in self.extras.items() if commit not in self.replaced}

    @property
    def chain(self) -> list["Attempt"]:
        """The attempts of its lane up to itself, oldest first."""
        chain = [self]
        while chain[-1].previous:
            chain.append(chain[-1].previous)
        return chain[::-1]

    @property
    def standing_chain(self) -> list["Attempt"]:
        """Its chain, without the attempts that the user had taken back before it started."""
        return [attempt for attempt in self.chain if not self._began_without(attempt)]

    def _began_without(self, earlier: "Attempt") -> bool:
        if earlier.taken_back is None:
            return False
        return self.taken_back is None or earlier.taken_back < self.taken_back

    @property
    def last_standing(self) -> "Attempt | None":
        """The latest attempt of its chain that the user has not taken back."""
        return next((attempt for attempt in reversed(self.chain) if not attempt.taken_back), None)

    @property
    def conversation_chain(self) -> list["Attempt"]:
        """The attempts up to itself that share its conversation: its whole lane, unless one was lost or rewound."""
        chain = [self]
        while earlier := chain[-1].previous and chain[-1].previous.end_of_conversation:
            chain.append(earlier)
        return chain[::-1]

    @property
    def end_of_conversation(self) -> "Attempt | None":
        """The attempt whose conversation the next one goes on with, or None if that begins a new one."""
        last: Attempt | None = self
        while last and last.rewound_to:
            last = last.rewound_to.previous
        return None if last is None or last.lost_transcript else last

    @property
    def first_of_tending(self) -> "Attempt":
        """The attempt of its lane that took up the pull request from which it goes on."""
        return next(attempt for attempt in self.chain if attempt.tending is self.tending)

    @property
    def owes_a_reply(self) -> bool:
        """Whether its pull request has asked for work, and no earlier attempt has answered that."""
        if not self.tending or not self.tending.has_a_cause:
            return False
        return not any(earlier.tending is self.tending and earlier.state in LANDED for earlier in self.chain[:-1])

    @property
    def needs_no_work(self) -> bool:
        """Whether its start is all of its work: the user's commit in a sync, or a pull request with its base."""
        if self.previous:
            return False
        return bool(self.task.added.sync or (self.tending and self.task.spec.prompt and not self.brief))

    @property
    def follows_rewind(self) -> bool:
        """Whether it is the first attempt after the user has rewound the conversation."""
        return self.previous is not None and self.previous.rewound_to is not None

    @property
    def own_line(self) -> int:
        """The line into which its children merge. A lane keeps one line, as it keeps one conversation."""
        return self.chain[0].number

    @property
    def round(self) -> list["Attempt"]:
        """The attempts of its lane up to itself, since the lane was last reopened, or since its `until` last failed."""
        chain = self.chain
        start = 0
        for index, attempt in enumerate(chain[:-1]):
            if attempt.again is Again.REOPENED:
                start = index + 1
        return chain[start:]

    @property
    def lane_usage(self) -> e.Usage:
        """The tokens that its lane has used, up to and including itself."""
        return sum((attempt.usage for attempt in self.chain), e.Usage())

    def spent(self, *kinds: Again) -> int:
        """Return how many further attempts of these kinds the round has had."""
        return sum(attempt.again in kinds for attempt in self.round[:-1])

    @property
    def concluded(self) -> bool:
        """Whether its agent has ended its work through a tool, by giving up or by giving a verdict."""
        return self.gave_up is not None or self.verdict is not None

    @property
    def open_question(self) -> "Question | None":
        """The question for whose answer it waits."""
        return next((question for question in self.task.open_questions if question.attempt is self), None)

    @property
    def questions_of_children(self) -> list["Question"]:
        """The open questions that its lane's children have put to it, oldest first."""
        line = self.own_line
        asked = (question for child in self.task.children if child.line == line for question in child.open_questions)
        return sorted((one for one in asked if one.asked.to == "parent"), key=lambda question: question.number)

    @property
    def since_last_landing(self) -> list["Attempt"]:
        """The attempts of its lane that went into its work, oldest first and itself last."""
        attempts = [self]
        while earlier := attempts[-1].previous:
            if earlier.state in LANDED and earlier.again is not Again.RECHECK:
                break
            if self._began_without(earlier):
                break
            attempts.append(earlier)
        return attempts[::-1]

    @property
    def report(self) -> str | None:
        """All that its agent has reported about this work, so that a repair does not hide the first report."""
        if self.task.spec.command or self.task.spec.output_schema is not None or self.planning:
            return self.result  # each of these stands in for the one before
        reports = [attempt.result for attempt in self.since_last_landing if attempt.result and not attempt.planning]
        if not reports:
            return self.result
        return _LATER_REPORT.join(dict.fromkeys(reports))

    @property
    def reviews(self) -> list["Attempt"]:
        """The reviewer's attempts at this work and at its earlier versions, oldest first."""
        consulted = [observer for attempt in self.since_last_landing for observer in attempt.consulted]
        return [attempt for attempt in consulted if attempt.task.observer == "reviewer"]

    @property
    def remarks(self) -> str | None:
        """What the reviewer added when it approved this work, and its repairs."""
        verdicts = [review.verdict for review in self.reviews if review.verdict and review.verdict.approved]
        remarks = dict.fromkeys(verdict.reasons.strip() for verdict in verdicts)
        return "\n".join(filter(None, remarks)) or None

    @property
    def answer(self) -> str | None:
        """The answer of an observer's attempt, if it got as far as giving one."""
        if self.state is not State.UNCHANGED or not self.result:
            return None
        return self.result.strip() or None

    @property
    def restricted(self) -> bool:
        """Whether it may change nothing, not even outside its worktree."""
        return self.planning or bool(self.task.observer)

    @property
    def read_only(self) -> bool:
        """Whether its worktree is read-only."""
        return self.planning or self.task.spec.read_only

    @property
    def representative(self) -> "Attempt":
        """The attempt whose outcome stands for this one.

        That is itself, unless it is a repair that broke down. The work that it was meant to mend then says more.
        """
        if self.state is not State.FAILED:
            return self
        earlier = self.previous
        while earlier and earlier.state is State.FAILED and earlier.again is not Again.REOPENED:
            earlier = earlier.previous
        return earlier if earlier and earlier.again in REPAIRS else self


@dataclass(eq=False)
class Approval:
    """A question to the user about a tool call or a plan, with its answer once there is one."""

    asked: e.ApprovalAsked
    attempt: Attempt
    decided: e.ApprovalDecided | None = None

    @property
    def number(self) -> int:
        return self.asked.approval

    @property
    def waiting(self) -> bool:
        """Whether it has no answer yet, and its attempt could still use one."""
        return self.decided is None and self.attempt.state not in FINAL


@dataclass(eq=False)
class Question:
    """What an agent has asked its parent or the user, and what has come of it."""

    asked: e.QuestionAsked
    attempt: Attempt
    answer: e.MessageSent | None = None
    withdrawn: e.Withdrawal | None = None

    @property
    def number(self) -> int:
        return self.asked.question

    @property
    def open(self) -> bool:
        """Whether it has no answer yet, and its attempt could still use one."""
        return self.answer is None and self.withdrawn is None and self.attempt.state not in FINAL


@dataclass(eq=False)
class Task:
    """A piece of work, with its attempts and all else that the log says about it."""

    added: e.TaskAdded
    line: int
    parent: "Task | None" = field(repr=False)
    attempts: list[Attempt] = field(default_factory=list)
    latest: dict[int, Attempt] = field(default_factory=dict)  # the latest attempt of each lane
    children: list["Task"] = field(default_factory=list)
    messages: list[e.MessageSent] = field(default_factory=list)
    overlaps: list[e.OverlapFound] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    denials: list[e.AccessDenied] = field(default_factory=list)
    cancel: e.CancelRequested | None = None
    ending: e.TaskEnded | None = None  # set once its work is saved too
    ended: float | None = None
    observer: e.Role | None = None
    role: e.AgentRole | None = None
    planning: bool = False  # the user has asked for a plan, and approved none yet
    interactive: bool = False  # an interactive lead, for which each message after its end opens another turn
    has_late_message: bool = False  # such a message came while its turn was being merged
    first_late_message: int = 0  # the index of the first such message
    rewound_messages: set[int] = field(default_factory=set)  # the indexes of those that its agent is not to be shown
    is_taken_back: bool = False  # its latest work went with a turn of the lead's that the user took back
    is_rewound: bool = False  # it was started in a turn that the lead's conversation no longer holds
    halted: bool = False  # its agent does nothing until the next message
    pushed: str | None = None  # the remote branch to which its own work was pushed
    pull_request: e.PullRequestFound | None = None
    tending: e.TendingPlanned | None = None  # what its next attempts go on from
    compactions: int = 0  # how many the user has asked for
    from_file: bool = False  # it came from the session's task file
    removed: bool = False  # it was discarded because it is no longer in that file
    reopenings: int = 0
    reopened_lanes: tuple[int, ...] = ()
    rounds: Rounds = field(default_factory=Rounds)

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
    def limiting_roles(self) -> list[e.AgentRole]:
        """The roles that limit its tools: its own, and those of its ancestors."""
        above = self.parent.limiting_roles if self.parent else []
        if self.role and self.role.limits_tools and self.role not in above:
            return [self.role, *above]
        return above

    @property
    def lanes(self) -> range:
        return self.spec.lanes

    def standing_messages(self, end: int | None = None) -> list[e.MessageSent]:
        """Return its messages, or those before the index `end`, apart from those that were rewound."""
        return [message for index, message in enumerate(self.messages[:end]) if index not in self.rewound_messages]

    @property
    def open_questions(self) -> list[Question]:
        """The questions that wait for an answer. Each lane has at most one."""
        return [question for question in self.questions if question.open]

    @property
    def open_lanes(self) -> Sequence[int]:
        """The lanes that decide its state."""
        return self.reopened_lanes or self.lanes

    def lane_state(self, lane: int) -> State:
        """Return the state of one lane, which is that of its latest attempt unless another is due."""
        attempt = self.latest.get(lane)
        if attempt is None or attempt.again:
            return State.CANCELLED if self.stop_reason else State.QUEUED
        # A follow-up that only answers a question takes nothing away from the merge before it.
        if attempt.state is State.UNCHANGED and self.last_landed:
            return State.MERGED
        return attempt.representative.state

    @property
    def last_landed(self) -> Attempt | None:
        """The latest attempt that landed. Unlike `winner`, it is remembered when the task is reopened."""
        return next((attempt for attempt in reversed(self.attempts) if attempt.counts_as_landed), None)

    @property
    def dropped(self) -> bool:
        """Whether the user has dropped its work, and has not reopened it since."""
        return self.state is State.DISCARDED and not self.last_landed and any(one.dropped for one in self.attempts)

    @property
    def winner(self) -> Attempt | None:
        """The attempt that has landed since the task was last reopened, if one has."""
        landed = (attempt for attempt in self.latest.values() if attempt.counts_as_landed)
        return next((attempt for attempt in landed if not attempt.again), None)

    @property
    def stop_reason(self) -> str | None:
        """The reason why no lane may go on, if there is one."""
        if winner := self.winner:
            return f"attempt {winner.lane} won the race"
        return self.cancel.reason if self.cancel else None

    @property
    def _leading_lane(self) -> int:
        """The lane whose state is the task's. Among lanes in the same state, one that has started comes first."""
        lanes = self.open_lanes
        if len(lanes) == 1:
            return lanes[0]
        return min(lanes, key=lambda lane: (_PRECEDENCE.index(self.lane_state(lane)), lane not in self.latest))

    @property
    def _leading_attempt(self) -> Attempt | None:
        """The latest attempt of the leading lane. One that was taken back speaks only for a task that went with it."""
        latest = self.latest.get(self._leading_lane)
        if latest and latest.taken_back and self.ending and (self.lead or self.last_landed):
            return latest.last_standing
        return latest

    @property
    def attempt(self) -> Attempt | None:
        """The attempt that speaks for the task."""
        attempt = self._leading_attempt
        return attempt and attempt.representative

    @property
    def report(self) -> str | None:
        """All that its agent has reported, even in a repair that broke down."""
        latest = self._leading_attempt
        if latest is None:
            return None
        if self.spec.command or self.spec.output_schema is not None:
            return latest.representative.report
        if not self.spec.until:
            return latest.report
        rounds = [attempt for attempt in latest.chain if attempt.state in LANDED or attempt is latest]
        return _LATER_REPORT.join(dict.fromkeys(attempt.report for attempt in rounds if attempt.report)) or None

    @property
    def artifacts(self) -> e.ArtifactsKept | None:
        """The artifacts of the attempt that speaks for it, or else of the last before that which had a worktree."""
        attempt = self.attempt
        while attempt and not attempt.artifacts:
            attempt = attempt.original or attempt.previous
        return attempt.artifacts if attempt else None

    def attempt_in(self, lane: int | None) -> Attempt | None:
        """Return the latest attempt of a lane that a user gave, or else the attempt that speaks for the task."""
        if lane is not None and lane not in self.lanes:
            raise BadInput(f'"{self.id}" has no attempt {lane}. Its last is {len(self.lanes)}.')
        return self.attempt if lane is None else self.latest.get(lane)

    @property
    def round(self) -> int:
        """The number of the round that is under way, or else of the last. This matters only with `until`."""
        return self.rounds.number

    @property
    def last_round(self) -> int:
        """The number of the last round that it may have."""
        return max(self.rounds.uncounted + self.spec.max_rounds, self.round)

    @property
    def finished_round(self) -> Attempt | None:
        """The attempt with which its latest round has landed, if it has `until` and no other round is due."""
        if not self.spec.until or self.lane_state(self._leading_lane) not in LANDED:
            return None
        attempt = self.winner or self.attempt
        return attempt if attempt and not attempt.dropped else None

    @property
    def round_verdict(self) -> e.RoundJudged | None:
        """What its `until` command has said of that round."""
        verdict = self.rounds.verdict
        attempt = self.finished_round
        return verdict if verdict and attempt and verdict.attempt == attempt.number else None

    @property
    def awaits_verdict(self) -> bool:
        """Whether a round has landed on which its `until` command has yet to be run."""
        return not self.ending and self.finished_round is not None and self.round_verdict is None

    @property
    def failed_verdict(self) -> e.RoundJudged | None:
        """The verdict with which it fails, although its work has landed."""
        verdict = self.round_verdict
        return verdict if verdict and not verdict.passed else None

    @property
    def state(self) -> State:
        if self.ending:
            return self.ending.state
        if self.spec.until:
            if self.awaits_verdict:
                return State.MERGING
            if self.failed_verdict:
                return State.FAILED
        return self.lane_state(self._leading_lane)

    @property
    def reason(self) -> str | None:
        """Why the task is in its state, if that needs saying."""
        if self.ending:
            return self.ending.reason
        if verdict := self.failed_verdict:
            return verdict.reason
        latest = self.latest.get(self._leading_lane)
        if self.state is State.CANCELLED or latest is None:
            return self.stop_reason
        representative = latest.representative
        if representative is not latest and not latest.again:
            return f"{representative.reason}\nIts repair failed: {latest.reason}"
        return latest.reason

    @property
    def cause(self) -> Cause | None:
        """The cause that the log gives for its state."""
        outcome = self.failed_verdict or self.attempt
        return outcome.cause if outcome else None

    @property
    def failed_tests(self) -> tuple[str, ...]:
        """The tests for which its work was refused, or in which its `until` command has failed for good."""
        outcome = self.failed_verdict or self.attempt
        return outcome.failed_tests if outcome else ()

    @property
    def usage(self) -> e.Usage:
        return sum((attempt.usage for attempt in self.attempts), e.Usage())

    @property
    def access(self) -> e.Access:
        """The access that the user has granted it."""
        granted = e.Access()
        for approval in self.approvals:
            if approval.asked.access and approval.decided and approval.decided.allowed:
                granted += approval.asked.access
        return granted

    @property
    def settled(self) -> bool:
        """Whether it is too late to change its outcome."""
        return self.state in FINAL or (self.winner is not None and not self.awaits_verdict)

    @property
    def unwanted(self) -> bool:
        """Whether its work is no longer wanted.

        That is so if it or an ancestor was discarded or cancelled by name, or if it worked for a lane that lost a race.
        """
        if self.state is State.DISCARDED or (self.state is State.CANCELLED and self.cancel and self.cancel.by_name):
            return True
        if self.parent is None or self.line == e.ROOT:
            return False
        return self.parent.unwanted or self.lost_with_parent

    @property
    def lost_with_parent(self) -> bool:
        """Whether it worked for an attempt that lost a race."""
        if self.parent is None or self.line == e.ROOT:
            return False
        won = self.parent.last_landed
        return won is not None and won.own_line != self.line

    @property
    def ok(self) -> bool:
        """Whether its outcome counts as success for the session."""
        return self.state in LANDED or self.unwanted or (self.state is State.SKIPPED and bool(self.pull_request))

    @property
    def may_open_a_pull_request(self) -> bool:
        """Whether its work would get a new pull request under `--pr-each`."""
        return self.line == e.ROOT and not self.spec.read_only and not self.pull_request

    @property
    def needs_a_model(self) -> bool:
        """Whether it needs a model to go on. A sync does not, nor does work that is held or was requeued."""
        if self.state is State.MERGING and self.attempt and self.attempt.original:
            return False
        return bool(self.spec.prompt) and not self.added.sync and self.state is not State.REVIEW

    def seconds(self, now: float) -> float | None:
        """Return the time from its first slot to its end, or to `now` if it has not ended."""
        if not self.attempts:
            return None
        end = self.ended or now
        return max(end - self.attempts[0].started, 0)

    def subtree(self) -> list["Task"]:
        """Return the task and all that depend on it. A child that was reopened onto the root line no longer does."""
        members = [self]
        for child in self.children:
            if child.line != e.ROOT:
                members += child.subtree()
        return members

    def family(self) -> list["Task"]:
        """Return the task and all its descendants."""
        return [self, *(member for child in self.children for member in child.family())]
