"""The fold and its rules, on histories that are generated from a seed.

The generator knows by itself what may come next, and never asks the rules, apart from reading the table of moves.
"""

import dataclasses
import random
from contextlib import closing

import pytest

from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import apply, begin, fold
from ramet.supervisor.log.follow import Follower
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.records import Entry, encode
from ramet.supervisor.log.rules import TRANSITIONS, IllegalTransition
from ramet.supervisor.log.states import FINAL, LANDED, NOT_LANDED, Again, State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.task import Attempt, Task
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.settings.schema import Settings, TaskSpec
from support.records import first_record

SEEDS = range(20)
UNKNOWN = 9999  # no attempt, check or approval has this number


def tending_of(name):
    return e.TendingPlanned(task=name, branch="branch", url="url", head="head", base="base", base_branch="main")


def task_added(name, race=1, until=None, **fields):
    return e.TaskAdded(TaskSpec(id=name, prompt="Work", race=race, until=until), **fields)


def session_started(*tasks):
    return first_record(repository="/caf\udce9", tasks=tasks, interactive=True)


def legal_for_session(session, rng):
    yield e.Noticed(rng.choice(["é\n", "large " * 1000]))
    yield e.SessionStopped(1, "stopped")
    yield e.SessionResumed(Settings(), retry=rng.random() < 0.5, interactive=rng.random() < 0.5)
    yield e.SessionMoved("/elsewhere", None)
    yield e.SettingsChanged(Settings())
    yield e.SandboxProved("bubblewrap")
    yield e.SandboxWaived()
    yield e.SkillLoaded(e.Skill("notes", "Write notes."))
    yield e.RoleLoaded(e.AgentRole("reader", "Read.", tools=("Read",)))
    if session.roles:
        yield e.TaskAdded(TaskSpec(id=f"t{len(session.tasks)}", prompt="Work", role="reader"))
    yield e.GoalPinned(e.Goal("Be fast", "true"))
    yield e.BranchMoved(session.branch_commit, "tip")
    yield e.HookStarted("run", "true")
    yield e.HookFinished("run", None)
    yield e.ServerStarted("issues")
    yield e.NodeJoined("node", 1)
    yield e.ConnectionMade("1", "host", 443, False)
    yield e.InstallStarted("install-1", "install", "npm", "", "c0", ("npm ci",))
    yield e.InstallFinished("install-1", "done", "")
    yield task_added(f"t{len(session.tasks)}", race=rng.choice([1, 1, 3]), until=rng.choice([None, "true"]))
    yield e.CheckStarted(len(session.checks) + 1, "true", "commit", "tree")
    for number, check in session.checks.items():
        if not check.finished:
            yield e.CheckFinished(number, rng.random() < 0.5, "output")
            yield e.CheckCancelled(number)
    if session.checks:
        yield e.TipFailed(e.ROOT, len(session.checks))
    yield e.FlakyTestsFound(("test_a",))
    yield e.SubsetAsked(len(session.choices) + 1, e.Subset("base", "base"))
    yield e.DropAsked(len(session.choices) + 1, ("lead",))
    yield e.TakeBackAsked(len(session.choices) + 1, 1, len(session.turns))
    for number, choice in session.choices.items():
        if choice.open:
            if session.lead.ending:
                last = len(session.turns)
                yield e.TurnsTakenBack(number, rng.randint(1, last), last, conversation=rng.random() < 0.5)
            yield e.ChoicePassed(number)
            yield e.ChoiceRefused(number, "check", "why")
            if e.ROOT in session.lines:
                ended = tuple(task.id for task in session.tasks.values() if task.ending and task.state not in LANDED)
                told = e.MessageSent("lead", "ramet", "It is gone.")
                yield e.WorkDropped(number, ended, "tip", "revert", green=True, messages=(told,))


def legal_for_task(session, task, rng):
    yield e.MessageSent(task.id, rng.choice(["user", "parent", "ramet"]), "Hello", halt=rng.random() < 0.2)
    for question in task.open_questions:
        yield e.MessageSent(task.id, "user", "Yes", answers=(question.number,))
        yield e.QuestionWithdrawn(question.number, "ignored")
    yield e.CompactionRequested(task.id)
    yield e.OverlapFound(task.id, ("lead",), ("file",))
    if task.awaits_verdict and session.checks:
        passed = rng.random() < 0.3
        again = not passed and rng.random() < 0.5
        yield e.RoundJudged(task.finished_round.number, len(session.checks), passed, again)
    if task.ending:
        yield e.TaskReopened(task.id, task.line, tuple(task.lanes))
        if task.finished_round:
            yield e.TaskReopened(task.id, task.line, (task.finished_round.lane,), judges_again=True)
        if task.attempt and task.latest[task.attempt.lane].state in FINAL:
            requeued = e.Requeued(len(session.attempts) + 1, task.attempt.number, task.line, builds_on=())
            yield e.WorkRequeued((requeued,))
        if task.state in NOT_LANDED:
            yield e.TaskEnded(task.id, State.DISCARDED)
        return
    yield e.CancelRequested(task.id, "not wanted", by_name=True)
    if task.state in FINAL and all(attempt.state in FINAL for attempt in task.attempts):
        yield e.TaskEnded(task.id, task.state, task.reason)
    for lane in task.lanes:
        if lane not in task.latest or task.latest[lane].again:
            yield e.AttemptStarted(len(session.attempts) + 1, task.id, "base", "start", lane)


def legal_for_attempt(session, attempt, rng):
    number = attempt.number
    usage = e.Usage(rng.randrange(1, 100), rng.randrange(100), cost_usd=rng.choice([None, 0.25]))
    yield e.TokensUsed(number, usage, assumed_usd=0.5, broken=rng.random() < 0.2)
    yield e.WorkSaved(number, "commit", {"a stash": "extra"})
    # The loss of landed work is the one way out of a final state, and `test_deleted_refs.py` has it.
    if not attempt.landed and attempt.state not in LANDED:
        yield e.WorkLost(number, (rng.choice(["extra", attempt.tip]),), can_save_again=rng.random() < 0.5)
    yield e.WorktreeKept(number, "/work", "the disk is full")
    yield e.WorkFlagged(number, ("Makefile",))
    yield e.IgnoredFilesWritten(number, ("build/",))
    yield e.ArtifactsKept(number)
    yield e.WorkChecked(number, "make", rng.random() < 0.5, "")
    yield e.AttemptStalled(number)
    yield e.AgentGaveUp(number, "why")
    yield e.ChangeDescribed(number, "Add it", "why")
    yield e.VerdictGiven(number, rng.random() < 0.5, "why")
    yield e.AttemptPlaced(number, "node")
    yield e.AccessDenied(number, "a host", "network")
    yield e.ShellOpened(number, None)
    if attempt.task.observer:
        return
    yield e.QuestionAsked(len(session.questions) + 1, number, "call", "user", "Why?", unattended=rng.random() < 0.2)
    yield e.PushStarted(number, "branch")
    yield e.PullRequestsSurveyed(open=1)
    yield tending_of(attempt.task.id)
    yield e.DeliveryMade("commit", "source", ("piece",), "root", "request")
    yield e.GoalAudited(number, "commit", rng.random() < 0.5, "why")
    yield e.ObserverAsked(len(session.attempts) + 1, rng.choice(["scout", "reviewer"]), number, "commit", "Look")
    yield e.ApprovalAsked(len(session.approvals) + 1, number, "call", "make", (), True, plan=rng.random() < 0.5)
    yield task_added(f"t{len(session.tasks)}", line=attempt.own_line)


def legal_moves(session, rng):
    for attempt in session.attempts.values():
        for state in sorted(TRANSITIONS.get(attempt.state, ())):
            again = rng.choice([None, Again.FIX]) if state in NOT_LANDED else None
            yield e.AttemptMoved(attempt.number, state, "why", again=again)
        if attempt.state is State.MERGING and not attempt.task.observer:
            yield e.LineMoved(attempt.line, None, "tip", True, (attempt.number,))
            yield e.PullRequestFound(attempt.task.id, "branch", "url", attempt.number)


def next_event(session, rng):
    """Pick a group of legal events, and then one of them. Unfinished attempts are favoured, so that they get on."""
    task = rng.choice(list(session.tasks.values()))
    groups = [
        list(legal_for_session(session, rng)),
        list(legal_for_task(session, task, rng)),
        list(legal_moves(session, rng)),
        [e.ApprovalDecided(one.number, rng.random() < 0.5, "user me") for one in session.waiting_approvals],
        [
            e.QuestionWithdrawn(one.number, "ignored")
            for one in session.questions.values()
            if one.open and one.number % 2
        ],
    ]
    attempts = list(session.attempts.values())
    unfinished = [attempt for attempt in attempts if attempt.state not in FINAL]
    if attempts:
        groups.append(list(legal_for_attempt(session, rng.choice(unfinished or attempts), rng)))
    return rng.choice(rng.choice([group for group in groups if group]))


def history(seed, length=500):
    """Yield each entry of a legal history, with the state just after it. That is one object, which changes."""
    rng = random.Random(seed)
    entry = Entry(1, 1000.0, session_started(task_added("lead", lead=True), task_added("race", race=2, until="true")))
    session = begin(entry)
    yield entry, session
    for seq in range(2, length + 1):
        entry = Entry(seq, round(entry.time + rng.random(), 3), next_event(session, rng))
        apply(session, entry)
        yield entry, session


def illegal_events(session):
    """Yield events that break one rule each."""
    yield session.start
    yield task_added("lead")
    yield task_added("new", line=UNKNOWN)
    yield task_added("new", inherits=e.Inheritance(UNKNOWN, 2))
    yield e.TaskAdded(TaskSpec(id="new", prompt="Work", role="absent"))
    yield e.CancelRequested("absent", "why", True)
    yield e.MessageSent("absent", "user", "Hello")
    yield e.OverlapFound("absent", (), ())
    yield e.CompactionRequested("absent")
    yield e.TaskEnded("absent", State.FAILED)
    yield e.TaskEnded("lead", State.RUNNING)
    yield e.TaskReopened("absent", e.ROOT, (1,))
    yield e.TaskReopened("lead", UNKNOWN, (1,))
    yield e.TaskReopened("lead", e.ROOT, (2,))
    yield e.AttemptStarted(UNKNOWN, "absent", "base", "start")
    yield e.AttemptStarted(UNKNOWN, "lead", "base", "start", lane=2)
    yield e.AttemptMoved(UNKNOWN, State.FAILED)
    yield e.AttemptStalled(UNKNOWN)
    yield e.AgentGaveUp(UNKNOWN, "why")
    yield e.ChangeDescribed(UNKNOWN, "Add it")
    yield e.VerdictGiven(UNKNOWN, True, "why")
    yield e.AttemptPlaced(UNKNOWN, "node")
    yield e.WorkSaved(UNKNOWN, "commit")
    yield e.WorkLost(UNKNOWN, ("commit",))
    yield e.WorktreeKept(UNKNOWN, "/work", "why")
    yield e.WorkFlagged(UNKNOWN, ())
    yield e.WorkChecked(UNKNOWN, "make", True, "")
    yield e.RoundJudged(UNKNOWN, 1, True)
    yield e.TokensUsed(UNKNOWN, e.Usage(1, 1))
    yield e.AccessDenied(UNKNOWN, "a host", "network")
    yield e.ShellOpened(UNKNOWN, None)
    yield e.PushStarted(UNKNOWN, "branch")
    yield e.GoalAudited(UNKNOWN, "commit", True, "why")
    yield e.ObserverAsked(UNKNOWN, "auditor", UNKNOWN, "commit", "Look")
    yield e.CheckStarted(UNKNOWN, "true", "commit", "tree", "task", attempt=UNKNOWN)
    yield e.CheckFinished(UNKNOWN, True, "")
    yield e.CheckCancelled(UNKNOWN)
    yield e.WorkRequeued((e.Requeued(UNKNOWN + 1, UNKNOWN, e.ROOT, builds_on=()),))
    yield e.WorkRequeued(taken_back=(UNKNOWN,))
    yield e.SubsetAsked(UNKNOWN, e.Subset("base", "base", (e.Change(UNKNOWN, "base", "work", "base", "work"),)))
    yield e.ChoicePassed(UNKNOWN)
    yield e.TakeBackAsked(UNKNOWN, 1, UNKNOWN)
    yield e.TurnsTakenBack(UNKNOWN, 1, 1)
    for number, choice in session.choices.items():
        yield choice.asked
        yield e.WorkDropped(number, ("absent",), "tip", "revert", green=True)
        if not choice.open:
            yield e.ChoiceRefused(number, "other", "why")
    yield e.TipFailed(e.ROOT, UNKNOWN)
    yield e.LineMoved(UNKNOWN, None, "other", True)
    yield e.LineMoved(e.ROOT, None, "other", True, (*session.attempts, UNKNOWN))
    yield e.ApprovalAsked(UNKNOWN, UNKNOWN, "call", "make", (), True)
    yield e.ApprovalDecided(UNKNOWN, True, "user me")
    yield e.PullRequestFound("absent", "branch", "url")
    yield tending_of("absent")
    yield e.PullRequestFound("lead", "other", "url", UNKNOWN)
    for check in session.checks.values():
        yield check.started
        if check.finished:
            yield check.finished
    yield e.QuestionAsked(UNKNOWN, UNKNOWN, "call", "user", "Why?")
    yield e.QuestionWithdrawn(UNKNOWN, "ignored")
    for number, question in session.questions.items():
        yield question.asked
        asker = question.attempt.task.id
        yield e.MessageSent("race" if asker == "lead" else "lead", "user", "Yes", answers=(number,))
        if not question.open:
            yield e.MessageSent(asker, "user", "Yes", answers=(number,))
            yield e.QuestionWithdrawn(number, "ignored")
    for approval in session.approvals.values():
        yield approval.asked
    for task in session.tasks.values():
        yield from illegal_for_task(session, task)
    for attempt in session.attempts.values():
        yield e.ObserverAsked(attempt.number, "auditor", attempt.number, "commit", "Look")
        if not attempt.task.awaits_verdict:
            yield e.RoundJudged(attempt.number, 1, True)
        for state in State:
            if state not in TRANSITIONS.get(attempt.state, ()):
                yield e.AttemptMoved(attempt.number, state)


def illegal_for_task(session, task):
    if task.ending:
        yield e.TaskEnded(task.id, State.FAILED)
        if task.state in LANDED:
            yield e.TaskEnded(task.id, State.DISCARDED)
    if session.attempts:
        yield e.AttemptStarted(max(session.attempts), task.id, "base", "start")
    for lane, attempt in task.latest.items():
        if not attempt.again:
            yield e.AttemptStarted(UNKNOWN, task.id, "base", "start", lane)


def snapshot(session):
    """Return a deep copy of the state that can be compared. Tasks and attempts refer to each other by name."""

    def copy(value):
        if isinstance(value, Task):
            return f"task {value.id}"
        if isinstance(value, Attempt):
            return f"attempt {value.number}"
        if dataclasses.is_dataclass(value):
            return copy(vars(value))
        if isinstance(value, dict):
            return {key: copy(item) for key, item in value.items()}
        if isinstance(value, list):
            return [copy(item) for item in value]
        return value

    parts = [session, *session.tasks.values(), *session.observers.values(), *session.attempts.values()]
    return [copy(vars(part)) for part in parts]


def test_the_histories_hold_every_kind_of_event_and_reach_every_state():
    events = [entry.event for seed in SEEDS for entry, _ in history(seed)]
    assert {type(event) for event in events} == set(e.Event.__args__)
    assert {event.state for event in events if isinstance(event, e.AttemptMoved)} == set(State) - {State.QUEUED}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_totals_of_a_session_are_the_sums_over_its_attempts(seed):
    worked = 0
    for _, session in history(seed):
        attempts = session.attempts.values()
        assert session.running == sum(attempt.state is State.RUNNING for attempt in attempts)
        assert session.usage.tokens == sum(attempt.usage.tokens for attempt in attempts)
        assert session.calls == sum(attempt.replies for attempt in attempts)
        assert session.spend == sum(attempt.spend for attempt in attempts)
        assert worked <= session.worked <= session.updated - session.started + 1e-6
        worked = session.worked


@pytest.mark.parametrize("seed", SEEDS)
def test_tasks_form_a_tree_and_each_lane_is_one_chain_of_attempts(seed):
    for _, session in history(seed):
        roots = [task for task in session.tasks.values() if task.parent is None]
        assert sorted(member.id for root in roots for member in root.family()) == sorted(session.tasks)
        for task in session.tasks.values():
            for lane, latest in task.latest.items():
                assert latest.chain == [attempt for attempt in task.attempts if attempt.lane == lane]
                assert all(earlier.again and earlier.state in FINAL for earlier in latest.chain[:-1])


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_final_stays_final(seed):
    final_states = {}
    landed = set()
    for _, session in history(seed):
        for number, attempt in session.attempts.items():
            assert attempt.state is final_states.get(number, attempt.state)
            assert attempt.landed or number not in landed
            if attempt.state in FINAL:
                assert attempt.stopped is not None
                final_states[number] = attempt.state
            if attempt.landed:
                landed.add(number)
        for task in session.tasks.values():
            assert (task.ending is None) == (task.ended is None)
        assert all(approval.attempt.state not in FINAL for approval in session.waiting_approvals)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_history_folds_alike_in_one_go_and_step_by_step_and_from_its_file(seed, tmp_path):
    folder = SessionFolder(tmp_path)
    follower = Follower(folder)
    entries = []
    with folder.log.open("ab", buffering=0) as file:
        for entry, session in history(seed):
            entries.append(entry)
            file.write(encode(entry, folder.blobs))
            if entry.seq % 100 == 0:
                expected = snapshot(session)
                assert snapshot(fold(entries)) == expected
                assert snapshot(folder.read()) == expected
                assert snapshot(follower.catch_up()) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_a_refused_event_changes_neither_the_state_nor_the_file(seed, tmp_path):
    folder = SessionFolder(tmp_path)
    first, *later = [entry for entry, _ in history(seed)]
    with closing(Writer(folder.reader())) as writer:
        journal = Journal.start(writer, first.event)
        heard = []
        journal.listeners.append(lambda event, _: heard.append(event))
        for entry in later:
            journal.append(entry.event)
            if entry.seq % 100 == 0:
                assert_all_illegal_events_are_refused(journal, folder)
    assert heard == [entry.event for entry in later]
    assert snapshot(folder.read()) == snapshot(journal.state)


def assert_all_illegal_events_are_refused(journal, folder):
    state = snapshot(journal.state)
    stored = folder.log.read_bytes()
    for event in illegal_events(journal.state):
        with pytest.raises(IllegalTransition):
            journal.append(event)
        with pytest.raises(IllegalTransition):
            apply(journal.state, Entry(UNKNOWN, journal.state.updated + 1, event))
    assert snapshot(journal.state) == state
    assert folder.log.read_bytes() == stored


@pytest.mark.parametrize(
    "first",
    [e.Noticed("x"), session_started(task_added("a"), task_added("a")), session_started(task_added("a", line=1))],
    ids=["no start", "a task twice", "an unknown line"],
)
def test_an_illegal_first_event_is_not_written(first, tmp_path):
    folder = SessionFolder(tmp_path)
    with closing(Writer(folder.reader())) as writer, pytest.raises(IllegalTransition):
        Journal.start(writer, first)
    assert folder.log.read_bytes() == b""


def test_an_event_is_judged_with_its_provider_keys_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("RAMET_API_KEY", "first-made-up-key")
    monkeypatch.setenv("OPENAI_API_KEY", "second-made-up-key")
    folder = SessionFolder(tmp_path)
    with closing(Writer(folder.reader())) as writer:
        journal = Journal.start(writer, session_started(task_added("first-made-up-key")))
        with pytest.raises(IllegalTransition, match="exists already"):
            journal.append(task_added("second-made-up-key"))
    assert list(folder.read().tasks) == ["[key]"]


def test_a_rule_may_override_an_earlier_answer_to_an_approval():
    events = [
        session_started(task_added("a")),
        e.AttemptStarted(1, "a", "base", "base"),
        e.ApprovalAsked(1, 1, "call", "git push", (), True),
        e.ApprovalDecided(1, True, "user me"),
        e.ApprovalDecided(1, False, "rule"),
    ]
    session = fold(Entry(seq, 0.0, event) for seq, event in enumerate(events, 1))
    assert session.approvals[1].decided.by == "rule"
