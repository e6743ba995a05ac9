"""The records of `session.jsonl`. docs/log.md is their reference."""

import re
from typing import Literal

from msgspec import Struct

from ramet.supervisor.errors import Cause
from ramet.supervisor.log.artifacts import Artifact
from ramet.supervisor.log.attachments import Attachment
from ramet.supervisor.log.images import Image
from ramet.supervisor.log.states import Again, State
from ramet.supervisor.settings.schema import Settings, TaskSpec

FORMAT = 1
ROOT = 0  # the line into which top-level tasks merge

# A task's own check may run a part of a suite on a red base, so its verdict never stands in for a merge's.
# Neither does that of a subset, which runs only some tests of the session's check.
# A run that is there to "warm" the caches judges nothing, and neither does one of the setting `fix`.
Purpose = Literal["merge", "task", "regenerate", "goal", "subset", "warm", "fix", "until"]
InstallOutcome = Literal["done", "failed", "not_run"]
# Why a question gets no answer.
Withdrawal = Literal["unattended", "ignored", "interrupted", "replaced"]
Role = Literal["scout", "reviewer", "auditor"]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()


class Record(Struct, frozen=True, omit_defaults=True, tag=_snake_case):
    """The base of all stored records. A record's `type` is the name of its class in snake case."""


class Usage(Struct, frozen=True):
    """The tokens and the cost of model calls. `input_tokens` includes those read from or written to a cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None  # None if the model's price is not known

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        # The sum has a cost only if each part that used anything has one.
        costs = [usage.cost_usd for usage in (self, other) if usage != Usage()]
        known = [cost for cost in costs if cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            cost_usd=sum(known) if known and known == costs else None,
        )


class Skill(Struct, frozen=True):
    """A skill as it was when the user invoked it."""

    name: str
    body: str
    folder: str | None = None  # where its other files are, if it has any


class AgentRole(Struct, frozen=True, omit_defaults=True):
    """A role's instructions and limits, as its file had them when a task was given the role."""

    name: str
    body: str
    tools: tuple[str, ...] | None = None  # None stands for all
    disallowed_tools: tuple[str, ...] = ()

    @property
    def limits_tools(self) -> bool:
        return self.tools is not None or bool(self.disallowed_tools)


class Inheritance(Struct, frozen=True):
    """The part of its parent's conversation that a child starts with. It is read from the parent's transcripts."""

    attempt: int  # the parent's
    turns: int  # how many turns that conversation had had


class Goal(Struct, frozen=True):
    """An objective, and the command that must pass before the objective counts as met."""

    objective: str
    check: str


class TaskAdded(Record, frozen=True):
    """A task joins the session."""

    spec: TaskSpec
    line: int = ROOT
    lead: bool = False
    sync: str | None = None  # a commit of the user's, which is this task's work
    call: str | None = None  # the tool call that asked for it, so that a repeat after a crash adds nothing
    on_tip: bool = False  # it starts from all that is merged, and not from the base
    skills: tuple[str, ...] = ()
    from_branch: bool = False  # the commit in `sync` was the tip of the result branch
    inherits: Inheritance | None = None
    images: tuple[Image, ...] = ()  # those that the user attached to its objective
    folder: str | None = None  # where the user typed `ramet spawn`, relative to the repository's root
    attachments: tuple[Attachment, ...] = ()
    version: str | None = None  # what its pull request knows it by, if that does not follow from `spec`


class TaskSource(Struct, frozen=True, omit_defaults=True):
    """The task file of a session, as it was last read. A path inside the repository is relative to its root."""

    path: str | None  # None if it cannot be read again, as a pipe cannot
    folder: str  # the current folder, in which the files that it names are looked for too
    settings: dict[str, str] = {}  # a hash of each setting that it gives
    skills: tuple[str, ...] = ()  # those that every agent among its tasks gets
    left_out: int = 0  # how many of its tasks --only has kept from running


class Revision(Struct, frozen=True, omit_defaults=True):
    """The changes that bring a session's tasks in line with its task file."""

    source: TaskSource
    tasks: tuple[TaskAdded, ...] = ()  # one that has the id of an earlier task takes that task's place
    removed: tuple[str, ...] = ()  # the tasks that are gone from the file, and are discarded
    skills: tuple[Skill, ...] = ()
    roles: tuple[AgentRole, ...] = ()
    amended: tuple[TaskSpec, ...] = ()  # tasks that go on as they are, with another `until` or `max_rounds`


class SessionStarted(Record, frozen=True):
    """A session starts. The record holds the first tasks, so that a crash cannot leave only some of them."""

    format: int
    session: str
    title: str
    repository: str
    checkout: str | None  # the user's branch
    base: str
    dirty: bool  # the base is a snapshot of uncommitted changes
    branch: str
    settings: Settings
    tasks: tuple[TaskAdded, ...]
    in_place: bool = False  # there is no repository, and all children work in the folder itself
    scripts: dict[str, str] = {}  # the hashes of the repository's files that hooks and servers name
    skills: tuple[Skill, ...] = ()
    goal: Goal | None = None
    interactive: bool = False  # it stays open for the user, with or without tasks
    recent_subjects: tuple[str, ...] = ()  # the latest in the repository's log, whose style messages follow
    source: TaskSource | None = None
    folder: str = ""  # where the user started it, relative to the repository's root
    left_out: tuple[str, ...] = ()  # the first of the paths whose uncommitted changes are not in the base
    left_out_count: int = 0
    roles: tuple[AgentRole, ...] = ()
    instructions: str | None = None  # outside git, the hash of a blob with the folder's files of instructions


class SessionResumed(Record, frozen=True):
    """A supervisor takes up a stored session."""

    settings: Settings
    retry: bool = False
    interactive: bool = False
    recheck: bool = False  # the saved work is to be judged by the check in `settings`, and no other work is done
    revision: Revision | None = None  # it goes on with its task file as that is now


class SessionMoved(Record, frozen=True):
    """The session is restored from a checkpoint in another clone, or its repository has been moved."""

    repository: str
    checkout: str | None


class SettingsChanged(Record, frozen=True):
    """The settings of a running session change. Paused tasks then try again."""

    settings: Settings


class CompactionRequested(Record, frozen=True):
    """The user asks for an agent's conversation to be compacted."""

    task: str


class SandboxProved(Record, frozen=True):
    """The sandbox has passed its probe."""

    backend: str


class SandboxWaived(Record, frozen=True):
    """The user passed --no-sandbox."""


class SessionStopped(Record, frozen=True):
    """The supervisor stops."""

    exit: int
    reason: str | None = None


class Noticed(Record, frozen=True):
    """Ramet has something to tell the user."""

    text: str


class CancelRequested(Record, frozen=True):
    """A task is to be cancelled."""

    task: str
    reason: str
    by_name: bool  # the work is no longer wanted, so its absence is no failure


class TaskEnded(Record, frozen=True):
    """A task has reached its final state, and its work is saved."""

    task: str
    state: State
    reason: str | None = None


class TaskReopened(Record, frozen=True):
    """A task that had ended gets another go."""

    task: str
    line: int  # the root, if its parent has landed meanwhile
    lanes: tuple[int, ...]
    message: "MessageSent | None" = None  # a parent's follow-up. In one record, a crash cannot part the two
    judges_again: bool = False  # its last round has landed, so its `until` command runs before any new attempt


class OverlapFound(Record, frozen=True):
    """A task changes paths that other tasks change too."""

    task: str
    others: tuple[str, ...]
    paths: tuple[str, ...]


class MessageSent(Record, frozen=True):
    """A message is put in a task's inbox."""

    task: str
    sender: str  # "user", "parent" or "ramet"
    text: str
    interrupt: bool = False
    call: str | None = None  # the tool call that caused it
    skills: tuple[str, ...] = ()
    halt: bool = False  # the agent does nothing more until its next message
    passive: bool = False  # it needs no action, so the agent reads it only if its model is called anyway
    answers: tuple[int, ...] = ()  # the questions of that task which it answers
    images: tuple[Image, ...] = ()
    attachments: tuple[Attachment, ...] = ()


class QuestionAsked(Record, frozen=True):
    """An agent asks its parent or the user. The answer is a message."""

    question: int
    attempt: int
    call: str  # the tool call that caused it
    to: Literal["parent", "user"]
    text: str
    options: tuple[str, ...] = ()
    unattended: bool = False  # nobody is there to answer, so it is withdrawn at once


class QuestionWithdrawn(Record, frozen=True):
    """A question will get no answer, and its agent goes on."""

    question: int
    reason: Withdrawal


class AttemptStarted(Record, frozen=True):
    """An attempt begins in one lane of a task."""

    attempt: int
    task: str
    base: str
    start: str
    lane: int = 1
    brief: str | None = None  # what the agent is told about the attempt before
    builds_on: tuple[int, ...] = ()  # the attempts whose work is in `base`, although they have not landed yet
    own_side: str | None = None  # the agent's work, if `start` merges `base` into it and has conflict markers


class AttemptMoved(Record, frozen=True):
    """An attempt changes its state."""

    attempt: int
    state: State
    reason: str | None = None
    result: str | None = None
    again: Again | None = None
    conflicts: tuple[str, ...] = ()
    cause: Cause | None = None
    waits_for: tuple[str, ...] = ()  # the children that a parent is waiting for
    waits_for_any: bool = False  # the first of them to end is enough
    lost_transcript: bool = False  # its conversation cannot be read, so the next attempt begins a new one
    failed_tests: tuple[str, ...] = ()  # the tests for which its work was refused
    whole_output: str | None = None  # the hash of a blob with the output of which `reason` has only a part


class AttemptStalled(Record, frozen=True):
    """The attempt is not tried again until a setting changes, the user writes to it, or the session is resumed."""

    attempt: int
    cause: Cause | None = None
    reason: str | None = None
    hosts: tuple[str, ...] = ()  # those that `install_network` must list for its dependencies to be installed


class AgentGaveUp(Record, frozen=True):
    """The agent has said that it cannot do its task. The attempt then fails, and its work is not merged."""

    attempt: int
    reason: str


class ChangeDescribed(Record, frozen=True):
    """The agent has said what all of its work changes, and why."""

    attempt: int
    subject: str
    body: str = ""
    review: str = ""  # what a reviewer should look at
    own_subject: str = ""  # for only its own edits since its work was last merged


class VerdictGiven(Record, frozen=True):
    """The reviewer or the auditor has decided. `attempt` is the observer's own."""

    attempt: int
    approved: bool
    reasons: str


class WorkSaved(Record, frozen=True):
    """An attempt's work is saved as a commit."""

    attempt: int
    commit: str
    extras: dict[str, str] = {}
    replaced: str | None = None  # its earlier work, if `commit` has rewritten that
    formatted: bool = False  # `fix` has run on it
    amends_settled: bool = False  # the child amended a commit that must stay, so the change is in a commit of its own


class IgnoredFilesWritten(Record, frozen=True):
    """An attempt has written only files that git ignores, so nothing of it is saved."""

    attempt: int
    paths: tuple[str, ...]  # the first few


class ArtifactsKept(Record, frozen=True):
    """An attempt's artifacts are stored, and its worktree may go. They take the place of any that it had."""

    attempt: int
    files: tuple[Artifact, ...] = ()
    blob: str | None = None  # the hash of a blob with their contents, one after another
    left_out: tuple[str, ...] = ()  # why matching files were not kept, for the first few
    left_out_count: int = 0


class WorkLost(Record, frozen=True):
    """Git has pruned commits of an attempt, after their refs were deleted."""

    attempt: int
    commits: tuple[str, ...]
    unmerged: bool = False  # its line has lost the merge of its work
    can_save_again: bool = False  # its worktree still holds the files


class WorktreeKept(Record, frozen=True):
    """An attempt's worktree is left in place, because its work could not be saved."""

    attempt: int
    path: str
    reason: str


class TokensUsed(Record, frozen=True):
    """A model call is counted against the budgets."""

    attempt: int
    usage: Usage
    assumed_usd: float = 0.0  # what the budget counts for a hosted model whose price is not known
    broken: bool = False  # the reply did not arrive whole


class Stacking(Struct, frozen=True):
    """The work that a merge queue has put into a commit: these attempts, in this order, on a tip of the line."""

    line: int
    tip: str
    attempts: tuple[int, ...]


class FailedTest(Struct, frozen=True):
    """A test that failed in a run of a check, and what its runner said about it."""

    name: str
    output: str


class CheckStarted(Record, frozen=True):
    """A check command starts on a commit."""

    check: int
    command: str
    commit: str
    tree: str
    purpose: Purpose = "merge"
    attempt: int | None = None  # if it is set, the result holds only for this attempt
    only: tuple[str, ...] = ()  # the tests that a subset runs
    skipped: tuple[str, ...] = ()  # the known failures, which do not count
    stacking: Stacking | None = None


class CheckFinished(Record, frozen=True):
    """A check command has passed or failed."""

    check: int
    passed: bool
    output: str
    failed: tuple[FailedTest, ...] = ()  # empty unless these tests account for the failure
    rerun: str | None = None  # the command that runs only those tests, if there is one
    install_failed: bool = False  # the command did not run, since the commit's dependencies do not install
    whole_output: str | None = None  # the hash of a blob with more of a failure's output, if `output` lacks its middle


class CheckCancelled(Record, frozen=True):
    """A check was stopped before it had a verdict."""

    check: int


class InstallStarted(Record, frozen=True):
    """A sandbox starts to install the dependencies of one project in a commit, or to make its lock files again."""

    sandbox: str
    purpose: Literal["install", "relock"]
    tool: str
    folder: str
    commit: str
    commands: tuple[str, ...]


class InstallFinished(Record, frozen=True):
    """An install or a relock has ended. It has `failed` only if the declarations are at fault."""

    sandbox: str
    outcome: InstallOutcome
    output: str


class FlakyTestsFound(Record, frozen=True):
    """These tests have both failed and passed on one tree."""

    tests: tuple[str, ...]


class TipFailed(Record, frozen=True):
    """The check fails on a commit on which it passed before, so no failure until now says anything about any work."""

    line: int
    check: int


class LineMoved(Record, frozen=True):
    """A line moves to a new commit, which holds the work of `attempts`."""

    line: int
    old: str | None
    new: str
    green: bool | None  # None until the check has been run on `new`
    attempts: tuple[int, ...] = ()
    known_failures: tuple[str, ...] = ()  # the check passes on `new` apart from these tests


class Requeued(Struct, frozen=True):
    """A new attempt, which takes the saved work of `original` to the queue of `line`."""

    attempt: int
    original: int
    line: int
    builds_on: tuple[int, ...]


class Dependant(Struct, frozen=True):
    """An attempt that is not requeued, and the attempts without whose work it cannot land from now on."""

    attempt: int
    builds_on: tuple[int, ...]


class WorkRequeued(Record, frozen=True):
    """Saved work goes through the queue again, under a corrected check. Its tasks are reopened if they had ended."""

    attempts: tuple[Requeued, ...] = ()
    tip: str | None = None  # the commit to which the root line goes back, if it does
    taken_back: tuple[int, ...] = ()  # the attempts that no longer count as landed
    dependants: tuple[Dependant, ...] = ()


class Change(Struct, frozen=True):
    """One piece of an attempt's work. It was made from `base` to `work`, and landed from `before` to `after`."""

    attempt: int
    base: str
    work: str
    before: str
    after: str


class Subset(Struct, frozen=True):
    """Changes that are merged in this order onto `start`, and then judged against `onto`, which the receiver has."""

    onto: str
    start: str
    changes: tuple[Change, ...] = ()


class SubsetAsked(Record, frozen=True):
    """The user wants a part of the result built and checked. A choice with no answer lapses with its supervisor."""

    choice: int
    subset: Subset


class DropAsked(Record, frozen=True):
    """The user wants the work of these tasks taken out of the result."""

    choice: int
    tasks: tuple[str, ...]


class TakeBackAsked(Record, frozen=True):
    """The user wants the lead's turns from `first` to `last` taken back: their changes, or their conversation too."""

    choice: int
    first: int
    last: int
    conversation: bool = False


ChoiceAsked = SubsetAsked | DropAsked | TakeBackAsked


class ChoicePassed(Record, frozen=True):
    """A subset has passed the check, or a drop, an undo or a rewind is complete."""

    choice: int
    commits: tuple[str, ...] = ()  # the subset after each of its changes
    known_failures: tuple[str, ...] = ()


class ChoiceRefused(Record, frozen=True):
    """A subset or a drop has changed nothing. Only a conflict or a failed check says anything about the work."""

    choice: int
    kind: Literal["conflict", "check", "other"]
    reason: str
    change: Change | None = None  # the one that conflicts
    conflicts: tuple[str, ...] = ()
    failed_tests: tuple[str, ...] = ()


class WorkDropped(Record, frozen=True):
    """The root line moves on to a commit without the work of these tasks, and they are discarded."""

    choice: int
    tasks: tuple[str, ...]
    old: str
    new: str
    green: bool
    known_failures: tuple[str, ...] = ()
    messages: tuple[MessageSent, ...] = ()  # for the agents that may still count on that work


class TurnsTakenBack(Record, frozen=True):
    """The work of the lead's latest turns is taken back, with that of its children, and perhaps their conversation."""

    choice: int
    first: int
    last: int
    conversation: bool = False
    result: LineMoved | None = None  # the root line's move to a commit without that work, if it had any of it
    children: LineMoved | None = None  # the move back of the lead's own line, if that has work which never landed
    carried: tuple[int, ...] = ()  # attempts of earlier turns whose work landed only with these, and so goes too
    kept: str | None = None  # one commit with all the changes that are taken back
    messages: tuple[MessageSent, ...] = ()


class BranchMoved(Record, frozen=True):
    """The result branch moves."""

    old: str | None
    new: str


class Access(Struct, frozen=True, omit_defaults=True):
    """What one task may reach beyond the settings. Each field adds to the setting of the same name."""

    network: tuple[str, ...] = ()
    host_ports: tuple[int, ...] = ()
    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()

    def __add__(self, other: "Access") -> "Access":
        return Access(
            network=tuple(dict.fromkeys(self.network + other.network)),
            host_ports=tuple(dict.fromkeys(self.host_ports + other.host_ports)),
            readable=tuple(dict.fromkeys(self.readable + other.readable)),
            writable=tuple(dict.fromkeys(self.writable + other.writable)),
        )


class Question(Struct, frozen=True):
    """One thing that needs approval, and the reason."""

    subject: str  # a stage of a shell line, a tool's name, or one piece of access
    why: str


class ApprovalAsked(Record, frozen=True):
    """A tool call or a plan needs approval."""

    approval: int
    attempt: int
    call: str  # the tool call that caused it
    line: str
    questions: tuple[Question, ...]
    waits: bool  # whether it waits for the user; otherwise the next record decides it
    access: Access | None = None  # what the task gets if it is allowed
    plan: bool = False  # `line` is a task file


class ApprovalDecided(Record, frozen=True):
    """An approval is given or refused."""

    approval: int
    allowed: bool
    by: str  # "user NAME", "rule", "saved answer", "headless run" or "approvals = never"
    reason: str | None = None
    always: bool = False
    prefix: str | None = None  # with `always`, every command that starts so is allowed, not only these


class AccessDenied(Record, frozen=True):
    """The sandbox stopped something. `attempt` is None for a check."""

    attempt: int | None
    what: str
    setting: str  # the setting that would grant it


class ConnectionMade(Record, frozen=True):
    """A sandbox asks the proxy for a connection."""

    sandbox: str  # an attempt's number, "check-N", or the name of an install
    host: str
    port: int
    allowed: bool


class WorkFlagged(Record, frozen=True):
    """An attempt's work changes protected paths."""

    attempt: int
    paths: tuple[str, ...]


class WorkChecked(Record, frozen=True):
    """The session's check has a verdict on the work of a race's attempt, which the user is about to be offered."""

    attempt: int
    command: str
    passed: bool
    output: str  # its end, if the check failed


class RoundJudged(Record, frozen=True):
    """A task's `until` command has a verdict on the round that `attempt` ended."""

    attempt: int
    check: int
    passed: bool
    again: bool = False  # another round follows
    reason: str | None = None  # why none follows, although it failed
    cause: Cause | None = None
    failed_tests: tuple[str, ...] = ()


class HookStarted(Record, frozen=True):
    """A hook starts."""

    run: str  # names the hook and the occasion, the same before and after a crash
    command: str


class HookFinished(Record, frozen=True):
    """A hook has finished, with or without a veto."""

    run: str
    veto: str | None
    could_not_run: bool = False  # so that the veto says nothing about the work


class ShellOpened(Record, frozen=True):
    """The user opens a shell in a child's sandbox."""

    attempt: int
    command: str | None


class ServerStarted(Record, frozen=True):
    """An MCP server starts."""

    name: str


class RoleLoaded(Record, frozen=True):
    """A role is read from its file. It holds for the tasks that name it from now on."""

    role: AgentRole


class SkillLoaded(Record, frozen=True):
    """A skill is invoked."""

    skill: Skill


class ObserverAsked(Record, frozen=True):
    """An observer is asked a question. This starts an attempt of the observer, whose result is the answer."""

    attempt: int
    observer: Role
    asker: int  # the attempt that asks
    commit: str
    text: str
    call: str | None = None  # the tool call that caused it
    question: str | None = None  # for the scout, in the asker's own words


class NodeJoined(Record, frozen=True):
    """A node of the cluster has passed the sandbox probe, and is sent the objects that it lacks."""

    node: str
    bytes: int


class AttemptPlaced(Record, frozen=True):
    """An attempt is placed on a node of the cluster."""

    attempt: int
    node: str


class PushStarted(Record, frozen=True):
    """An attempt's work is about to be pushed to a remote branch."""

    attempt: int
    branch: str
    commit: str | None = None  # what is pushed, unless that is the saved work as it is
    history: str | None = None  # with `signoff` and `sign`, the shape that `commit` has
    joined: str | None = None  # its merge with what others have pushed, which is then pushed in its place
    signoff: bool = False
    sign: bool = False


class LeftToPeople(Struct, frozen=True, kw_only=True):
    """An open pull request that needs something which Ramet cannot do."""

    url: str
    branch: str
    task: str | None  # None if its task is gone from the input
    reason: str


class PullRequestsSurveyed(Record, frozen=True):
    """The remote was asked for its pull requests. What an earlier survey had planned and nobody began is void."""

    open: int  # how many of `--pr-each` are open, under the session's prefix
    for_people: tuple[LeftToPeople, ...] = ()


class TendingPlanned(Record, frozen=True, kw_only=True):
    """A task's next attempts go on from its open pull request, as the remote has that."""

    task: str
    branch: str
    url: str
    head: str  # the branch's tip
    base: str  # the commit of the base branch to build on. If `head` lacks it, it is merged in
    base_branch: str
    own: str | None = None  # the branch's latest commit that holds nothing but the output of the task's command
    conflicts: bool = False
    failed_checks: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()  # the keys of the review comments in `material`
    task_changed: bool = False
    material: str = ""  # what the agent is told about all that

    @property
    def has_a_cause(self) -> bool:
        """Whether the pull request asks for work. Otherwise a follow-up only takes in what others have pushed."""
        return self.conflicts or self.task_changed or bool(self.failed_checks or self.remarks)


class PullRequestFound(Record, frozen=True):
    """A task has a pull request. It was just opened for `attempt`, or else an earlier session opened it."""

    task: str
    branch: str
    url: str
    attempt: int | None = None


class DeliveryMade(Record, frozen=True):
    """A commit that no line holds is about to be applied or pushed. Only git can say whether it arrived."""

    commit: str
    source: str  # the checked commit whose tree it has
    pieces: tuple[str, ...]  # the changes that it holds, each named by the commit that it led to on its line
    root: str  # the first commit of the root line that holds all of those
    request: str  # a hash of all that it was made from
    history: str | None = None  # with the next two, the shape that a later delivery on top of this one takes
    signoff: bool = False
    sign: bool = False


class GoalPinned(Record, frozen=True):
    """The session gets a goal."""

    goal: Goal


class GoalAudited(Record, frozen=True):
    """An attempt's work has been judged against the goal."""

    attempt: int
    commit: str
    met: bool
    reason: str
    weakened: tuple[str, ...] = ()  # what was done to tests


Event = (
    SessionStarted
    | SessionResumed
    | SandboxProved
    | SessionStopped
    | Noticed
    | TaskAdded
    | CancelRequested
    | TaskEnded
    | TaskReopened
    | OverlapFound
    | MessageSent
    | QuestionAsked
    | QuestionWithdrawn
    | AttemptStarted
    | AttemptMoved
    | AttemptStalled
    | AgentGaveUp
    | ChangeDescribed
    | VerdictGiven
    | WorkSaved
    | WorkLost
    | IgnoredFilesWritten
    | ArtifactsKept
    | WorktreeKept
    | TokensUsed
    | CheckStarted
    | CheckFinished
    | CheckCancelled
    | InstallStarted
    | InstallFinished
    | FlakyTestsFound
    | TipFailed
    | LineMoved
    | WorkRequeued
    | SubsetAsked
    | DropAsked
    | ChoicePassed
    | ChoiceRefused
    | WorkDropped
    | TakeBackAsked
    | TurnsTakenBack
    | BranchMoved
    | ApprovalAsked
    | ApprovalDecided
    | AccessDenied
    | ConnectionMade
    | WorkFlagged
    | WorkChecked
    | RoundJudged
    | HookStarted
    | HookFinished
    | ServerStarted
    | ShellOpened
    | SandboxWaived
    | SettingsChanged
    | CompactionRequested
    | SessionMoved
    | NodeJoined
    | AttemptPlaced
    | PushStarted
    | PullRequestFound
    | PullRequestsSurveyed
    | TendingPlanned
    | DeliveryMade
    | SkillLoaded
    | RoleLoaded
    | ObserverAsked
    | GoalPinned
    | GoalAudited
)
